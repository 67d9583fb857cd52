// The table. A row divides the peer's figure by ours, and has:
//   jobs    names in jobs.mjs; with several, each round's worst figure counts
//   ours    a name in clients.mjs, as `peer` is; or else `baseline` stands in for a peer
//   figure  "time" unless given
//   target  the least ratio that will do
//   json    the same, for a second run of our side in Alibaba's JSON dialect; null sets none

const row = (name, job, target, rest) => ({ name, jobs: [job], target, ours: "abx", peer: "e2b", ...rest });
const canned = (name, job, target, rest) => row(name, job, target, { json: target ? 2 : null, ...rest });
const local = (name, job, target, rest) => row(name, job, target, { ours: "local", peer: "srt", ...rest });
const alone = (name, job, target, baseline, figure) => local(name, job, target, { peer: null, baseline, figure });

const scored = (name, job, target) => row(name, job, target, { ours: "scorers", peer: "levenshtein" });
const linear = (name, figure) =>
  row(name, "growth", 0.8, {
    ours: "scorers",
    peer: null,
    figure,
    baseline: { label: "10 times 10,000 rows", of: ({ small }) => small[figure] },
  });

const BULK = [
  canned("128 MiB of stdout", "ascii", 10),
  canned("128 MiB of stdout, not ASCII", "unicode", 5),
  canned("200,000 small output events", "events", 10),
  canned("Listing 10,000 entries", "list", 6),
  canned("128 MiB buffer up", "bufferUp", 5),
  canned("128 MiB buffer down", "bufferDown", 5),
  canned("128 MiB stream up", "streamUp", 1.2, { json: 1 }),
  canned("128 MiB stream down", "streamDown", 2),
];

export const ROWS = [
  canned("Import to first reply", "firstReply", 15),
  canned("Memory added by import and one call", "firstReply", 4, { figure: "memory" }),
  canned("Sequential `getInfo`", "stat", 2.5),
  canned("Client CPU per `getInfo`", "stat", 4, { figure: "cpu" }),
  canned("`getInfo` with 5 ms of server delay", "slowStat", null),
  canned("`getInfo`, 64 at once", "manyStats", 8),
  canned("A tiny command", "tinyCommand", 2.5),
  ...BULK,
  canned("Longest event-loop stall", null, 10, { jobs: BULK.flatMap(({ jobs }) => jobs), figure: "stall" }),
  ...BULK.map((bulk) => ({ ...bulk, name: `Stall: ${bulk.name}`, figure: "stall", target: 1, json: 1 })),

  canned("Sequential `getInfo`", "stat", null, { peer: "undici" }),
  canned("`getInfo`, 64 at once", "manyStats", null, { peer: "undici" }),
  canned("Listing 10,000 entries", "list", null, { peer: "undici" }),
  // The protocol classes speak Alibaba's dialect, so `Sandbox` does too.
  row("`getInfo` through `abx-native/protocol`", "stat", 0.91, { ours: "protocol", peer: "json" }),

  row("Daemon: upload a 128 MiB file", "fileUp", 2),
  row("Daemon: download a 128 MiB file", "fileDown", 2),
  row("Daemon: `writeMany`, 5,000 files of 1 KiB", "writeMany", 5),
  row("Daemon: `uploadDir`, 5,000 files of 1 KiB", "uploadDir", 5),
  row("Daemon: `downloadDir`, 5,000 files of 1 KiB", "downloadDir", 2),
  row("Daemon: 16 MiB of stdin", "stdin", 2),
  row("Daemon: PTY echo", "keystroke", 2),
  row("Daemon: `makeDir` to its watch event", "watch", 2),
  row("Daemon: `network.fetch`", "fetch", 2, { peer: "fetch" }),

  row("Command line: start to a list of sandboxes", "commandLine", 3, { ours: "cli", peer: "e2bCli" }),

  local("Local: one command", "command", 15),
  local("Local: one command", "command", 2.5, { peer: "bwrap" }),
  local("Local: import, create and first command", "firstCommand", 10),
  alone("Local: idle PSS, with the supervisor", "idle", 1, { label: "the limit", of: () => 5 << 20 }, "memory"),
  alone("Local: create with 200 alive", "crowd", 0.8, { label: "with 1 alive", of: (figures) => figures.alone }),

  row("Backend: `LocalSandbox.execute`", "execute", 2, { ours: "localBackend", peer: "sh" }),
  row("Backend: the same, with Node holding 128 MiB", "executeWhenLarge", 2, { ours: "localBackend", peer: "sh" }),
  row("Backend: `LinuxSandbox.execute`", "execute", 2.5, { ours: "linuxBackend", peer: "bwrapSh" }),
  scored("Eval: `levenshtein`, 20 characters, 1,000 times", "similarity20", 1),
  scored("Eval: `levenshtein`, 1,000 characters", "similarity1000", 3),
  scored("Eval: `levenshtein`, 10,000 characters", "similarity10000", 3),
  linear("Eval: 100,000 stored rows", "time"),
  linear("Eval: memory for 100,000 stored rows", "memory"),
];

export const sidesOf = ({ ours, peer, json }) => [peer, ours, json !== undefined && "json"].filter(Boolean);
