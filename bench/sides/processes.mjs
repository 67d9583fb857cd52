// Other ways to run a command on this machine.
import { exec, execFile } from "node:child_process";
import { promisify } from "node:util";

async function sandboxRuntime() {
  const { SandboxManager } = await import("@anthropic-ai/sandbox-runtime");
  await SandboxManager.initialize({
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
  });
  return {
    async run(line) {
      const { stdout } = await promisify(exec)(await SandboxManager.wrapWithSandbox(line));
      SandboxManager.cleanupAfterCommand();
      return stdout;
    },
    close: () => SandboxManager.reset(),
  };
}

const BWRAP_OPTIONS = "--unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp";

function bwrap() {
  return { run: async (line) => (await promisify(execFile)("bwrap", `${BWRAP_OPTIONS} ${line}`.split(" "))).stdout };
}

/** The same line, in the same shell, as a backend runs. */
function shell(program, ...args) {
  return { run: async (line) => (await promisify(execFile)(program, [...args, "-c", line])).stdout };
}

export const PROCESSES = {
  srt: { label: "`sandbox-runtime`", open: sandboxRuntime, needs: ["bwrap", "socat", "rg"] },
  bwrap: { label: "`execFile` of `bwrap`", open: bwrap, needs: ["bwrap"] },
  sh: { label: "`execFile` of `sh`", open: () => shell("/bin/sh") },
  bwrapSh: {
    label: "`execFile` of `bwrap`",
    open: () => shell("bwrap", ...BWRAP_OPTIONS.split(" "), "/bin/sh"),
    needs: ["bwrap"],
  },
};
