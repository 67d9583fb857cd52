// This package, through each of its entries.
import { KEY } from "./key.mjs";

async function abx(options) {
  const { Sandbox } = await import("abx-native");
  const sandbox = await Sandbox.create(options);
  const next = (reader) => async () => (await reader.next()).value;
  const tool = (wanted) => sandbox.tools().find(({ name }) => name === wanted);
  return {
    sandbox,
    another: () => Sandbox.create(options),
    stat: (path) => sandbox.files.getInfo(path),
    list: (path) => sandbox.files.list(path),
    makeDir: (path) => sandbox.files.makeDir(path),
    run: async (line) => (await sandbox.commands.run(line)).stdout,
    feed: async (line, stdin) => (await sandbox.commands.run(line, { stdin })).stdout,
    stderr: async (line) => (await sandbox.commands.run(line)).stderr,
    async streamedLength(line) {
      let length = 0;
      for await (const { type, data } of sandbox.commands.stream(line)) if (type === "stdout") length += data.length;
      return length;
    },
    async feedPieces(line, pieces) {
      const command = await sandbox.commands.start(line);
      await Promise.all([...pieces.map((piece) => command.sendInput(piece)), command.closeStdin()]);
      return (await command.wait()).stdout;
    },
    grep: async (pattern, path) => (await tool("grep").run({ pattern, path })).matches,
    async snapshot() {
      const template = await sandbox.createSnapshot();
      return async () => {
        const copy = await Sandbox.create({ ...options, template });
        return { run: async (line) => (await copy.commands.run(line)).stdout };
      };
    },
    readText: (path) => sandbox.files.read(path),
    write: (path, data) => sandbox.files.write(path, data),
    read: (path) => sandbox.files.readBytes(path),
    readStream: (path) => sandbox.files.readStream(path),
    writeMany: (list) => sandbox.files.writeMany(list),
    upload: (local, remote) => sandbox.files.upload(local, remote),
    download: (remote, local) => sandbox.files.download(remote, local),
    uploadDir: (local, remote) => sandbox.files.uploadDir(local, remote),
    downloadDir: (remote, local) => sandbox.files.downloadDir(remote, local),
    fetch: (port, path) => sandbox.network.fetch(port, path),
    async watch(path) {
      const event = next(await sandbox.files.watch(path));
      return async () => (await event()).path;
    },
    async terminal() {
      const terminal = await sandbox.getTerminal();
      return { send: (text) => terminal.send(text), receive: next(terminal.outputStream()) };
    },
  };
}

const cloud = ({ api, envd }) => ({ api_key: KEY, api_url: api, domain: "localhost", metadata: { envd } });

async function protocol(urls) {
  const { ApiKeyAuth, EnvdTokenManager, FilesystemProtocol, HttpClient, loadConfig } =
    await import("abx-native/protocol");
  const files = new FilesystemProtocol(new HttpClient(loadConfig({ api_url: urls.api }), new ApiKeyAuth(KEY)));
  const token = new EnvdTokenManager("token", "canned");
  return { stat: (path) => files.getInfo(urls.envd, token, { path }) };
}

async function local() {
  const client = await abx({ provider: "local" });
  return { ...client, close: () => client.sandbox.kill() };
}

async function backend(make) {
  const sandbox = make(await import("abx-native/sandbox"));
  return {
    run: async (line) => (await sandbox.execute(line)).stdout,
    readText: (path) => sandbox.readFile(path),
    names: (path) => sandbox.listDir(path),
    close: () => sandbox.close(),
  };
}

async function scorers() {
  const { Eval, loadJsonl, Scorers } = await import("abx-native/eval");
  const { score } = Scorers.levenshtein({ caseSensitive: true });
  const options = {
    name: "bench",
    scorers: [Scorers.exactMatch(), Scorers.levenshtein()],
    agent: ({ input }) => input,
  };
  return {
    similarity: (a, b) => score(a, b).score,
    loadJsonl,
    cosine(vectors) {
      const { score } = Scorers.embeddingSimilarity({ embed: async () => vectors });
      return async () => (await score("a", "b")).score;
    },
    evaluate: (dataset, persist) => Eval.create({ ...options, dataset }).run({ persist, progress: false }),
  };
}

export const OURS = {
  abx: { open: (urls) => abx({ provider: "e2b", sandbox_url: urls.envd, ...cloud(urls) }) },
  json: { label: "`Sandbox`, JSON", open: (urls) => abx({ provider: "alicloud-express", ...cloud(urls) }) },
  protocol: { open: protocol },
  local: { open: local },
  localBackend: { open: () => backend(({ LocalSandbox }) => new LocalSandbox({ workDir: "." })) },
  linuxBackend: { open: () => backend(({ LinuxSandbox }) => new LinuxSandbox({}, { mode: "workspace-write" })) },
  scorers: { open: scorers },
};
