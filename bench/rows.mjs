// The tables. A row divides the peer's figure by ours, and has:
//   jobs    names in jobs/; with several, each round's worst figure counts
//   ours    a name in sides/, as `peer` is; or else `baseline` stands in for a peer
//   envd    what stands at envd's URL: a name in stage.mjs
//   node    the major version that both sides run on
//   figure  "time" unless given
//   target  the least ratio that will do
//   json    the same, for a second run of our side in Alibaba's JSON dialect; null sets none

const row = (name, job, target, rest) => ({ name, jobs: [job], target, ours: "abx", peer: "e2b", ...rest });
const both = (name, job, target, rest) =>
  row(name, job, target, { json: target ? Math.min(target, 2) : null, ...rest });
const versus = (peer, rows) => rows.map((each) => ({ ...each, peer, target: null, json: null }));
const local = (name, job, target, rest) => row(name, job, target, { ours: "local", peer: "srt", ...rest });
const scored = (name, job, target, rest) => row(name, job, target, { ours: "scorers", peer: "levenshtein", ...rest });
const beside = (peer, ours) => (name, job) => row(name, job, null, { peer, ours });
const alone = (name, job, target, ours, baseline, figure) => ({ name, jobs: [job], target, ours, baseline, figure });
const linear = (name, figure) =>
  alone(name, "growth", 0.8, "scorers", { label: "10 times 10,000 rows", of: ({ small }) => small[figure] }, figure);

const [spawned, filed, looped] = [beside("childProcess", "local"), beside("fs", "local"), beside("loop", "scorers")];

const firstReply = both("Import to first reply", "firstReply", 15);
const memory = both("Memory added by import and one call", "firstReply", 4, { figure: "memory" });
const stat = both("Sequential `getInfo`", "stat", 2.5);
const cpu = both("Client CPU per `getInfo`", "stat", 4, { figure: "cpu" });
const manyStats = both("`getInfo`, 64 at once", "manyStats", 8);
const slowStat = both("`getInfo` with 5 ms of server delay", "slowStat", null);
const tinyCommand = both("A tiny command", "tinyCommand", 2.5);
const stdout = both("128 MiB of stdout", "ascii", 10);
const list = both("Listing 10,000 entries", "list", 6);
const bufferUp = both("128 MiB buffer up", "bufferUp", 5);
const bufferDown = both("128 MiB buffer down", "bufferDown", 5);
const BULK = [
  stdout,
  both("128 MiB of stdout, not ASCII", "unicode", 5),
  both("200,000 small output events", "events", 10),
  list,
  bufferUp,
  bufferDown,
  both("128 MiB stream up", "streamUp", 1.2, { json: 1 }),
  both("128 MiB stream down", "streamDown", 2),
];

const GROUPS = [
  {
    title: "HTTP/1.1",
    about: "The client's own cost, against a canned server on loopback.",
    rows: [
      firstReply,
      memory,
      stat,
      cpu,
      manyStats,
      slowStat,
      tinyCommand,
      ...BULK,
      both("128 MiB buffer down, after 3 s idle", "bufferDownAfterIdle", null),
      ...versus("e2bOctets", [bufferUp]),
      ...versus("undici", [stat, manyStats, tinyCommand, list]),
      row("Command line: start to a list of sandboxes", "commandLine", 3, { ours: "cli", peer: "e2bCli" }),
    ],
  },
  {
    title: "HTTP/2 over TLS",
    about:
      "The same server, offering HTTP/2 as a cloud's gateway does. Our commands and downloads take HTTP/1.1 over TLS there.",
    envd: "tls",
    needs: ["openssl"],
    rows: [
      ...[firstReply, stat, manyStats, tinyCommand, stdout, bufferUp, bufferDown].map((each) => ({
        ...each,
        target: 2,
      })),
      slowStat,
      ...versus("e2bHttp1", [tinyCommand, stdout, bufferDown]),
      ...versus("undici", [stat, manyStats, slowStat, tinyCommand, stdout, bufferUp, bufferDown]),
    ],
  },
  {
    title: "Node 20",
    about: "HTTP/1.1 again, against the last `e2b` that runs on Node 20.",
    node: 20,
    rows: [firstReply, stat, manyStats, stdout, bufferDown].map((each) => ({ ...each, peer: "e2bNode20" })),
  },
  {
    title: "Event-loop stalls",
    about: "The longest wait of a 1 ms timer during the large rows of HTTP/1.1.",
    charted: false,
    rows: [
      both("The longest of all", null, 10, { jobs: BULK.flatMap(({ jobs }) => jobs), figure: "stall" }),
      ...BULK.map((bulk) => ({ ...bulk, figure: "stall", target: 1, json: 1 })),
    ],
  },
  {
    title: "A real daemon",
    about: "Each client reaches a local sandbox's daemon through a TCP forwarder, so these include the daemon's work.",
    envd: "daemon",
    rows: [
      both("Upload a 128 MiB file", "fileUp", 2),
      both("Download a 128 MiB file", "fileDown", 2),
      both("`writeMany`, 5,000 files of 1 KiB", "writeMany", 5),
      both("`uploadDir`, 5,000 files of 1 KiB", "uploadDir", 5),
      both("`downloadDir`, 5,000 files of 1 KiB", "downloadDir", 2),
      both("16 MiB of stdin", "stdin", 2),
      both("PTY echo", "keystroke", 2),
      both("`makeDir` to its watch event", "watch", 2),
      // On Alibaba a port has a host name of its own, which loopback cannot give.
      row("`network.fetch`", "fetch", 2, { peer: "fetch" }),
    ],
  },
  {
    title: "On this machine",
    about: "Local sandboxes, and the backends of `abx-native/sandbox`.",
    rows: [
      local("One confined command", "command", 15),
      local("One confined command", "command", 2.5, { peer: "bwrap" }),
      local("Import, create and first command", "firstCommand", 10),
      row("`LocalSandbox.execute`", "execute", 2, { ours: "localBackend", peer: "sh" }),
      row("The same, with Node holding 128 MiB", "executeWhenLarge", 2, { ours: "localBackend", peer: "sh" }),
      row("`LinuxSandbox.execute`", "execute", 2.5, { ours: "linuxBackend", peer: "bwrapSh" }),
    ],
  },
  {
    title: "Beside plain Node",
    about: "A local sandbox, and code that does the same work on the host with no sandbox at all.",
    rows: [
      spawned("100 commands at once", "manyCommands"),
      spawned("32 MiB of stderr, not ASCII", "stderr"),
      spawned("32 MiB of stdout, in chunks", "chunks"),
      spawned("16 MiB of stdin", "stdin"),
      spawned("10,000 small inputs", "inputs"),
      filed("Read a small file", "readSmall"),
      filed("Fail to read a missing file", "readMissing"),
      filed("Write a stream of 10,000 lines", "writeLines"),
      filed("`downloadDir`, 200 folders deep", "deepTree"),
      filed("Create from a snapshot of 2,000 files", "restore"),
      spawned("The `grep` tool, 2,000 files", "grep"),
      spawned("The same, with every line matching", "grepTooMany"),
      beside("fs", "localBackend")("`LocalSandbox.readFile`", "readSmall"),
      beside("fs", "localBackend")("`LocalSandbox.listDir`", "names"),
      beside("childProcess", "localBackend")("Import `/sandbox`, and execute", "firstExecute"),
      beside("script", "cliRun")("`run --json`, 8 MiB of output", "jsonOutput"),
      beside("mcpSdk", "mcp")("`mcp`, start to first command", "firstExecute"),
      beside("mcpSdk", "mcp")("`mcp`, `read_file`", "readSmall"),
      beside("proxy", "serve")("`getInfo` through `serve`", "forwarded"),
    ],
  },
  {
    title: "Scorers and Eval",
    about: "`abx-native/eval`, with no server.",
    rows: [
      scored("`levenshtein`, 20 characters, 1,000 times", "similarity20", 1),
      scored("`levenshtein`, 1,000 characters", "similarity1000", 3),
      scored("`levenshtein`, 10,000 characters", "similarity10000", 3),
      scored("The same, of 3,000 different Han characters", "similarityHan", null),
      scored("Import `/eval`, and score", "firstScore", null),
      looped("`embeddingSimilarity`, your own 1,536 numbers", "cosine"),
      looped("`loadJsonl`, 100,000 lines", "loadJsonl"),
      looped("Eval, 50,000 stored rows", "evaluate"),
      looped("The same, resumed", "resume"),
    ],
  },
  {
    title: "Growth and overhead",
    about: "These compare the package with itself, or with a limit, so 1x is what to hope for.",
    charted: false,
    rows: [
      // The protocol classes speak Alibaba's dialect, so `Sandbox` does too.
      row("`getInfo` through `abx-native/protocol`", "stat", 0.91, { ours: "protocol", peer: "json" }),
      alone(
        "An idle sandbox's PSS, with its supervisor",
        "idle",
        1,
        "local",
        { label: "the limit", of: () => 5 << 20 },
        "memory",
      ),
      alone("Create with 200 alive", "crowd", 0.8, "local", { label: "with 1 alive", of: (figures) => figures.alone }),
      linear("Eval, 100,000 stored rows", "time"),
      linear("Eval, memory for 100,000 stored rows", "memory"),
    ],
  },
];

export const ROWS = GROUPS.flatMap(({ rows, envd = "http1", node = 22, ...group }) =>
  rows.map((each) => ({ group, envd, node, ...each })),
);

export const sidesOf = ({ ours, peer, json }) => [peer, ours, json !== undefined && "json"].filter(Boolean);
