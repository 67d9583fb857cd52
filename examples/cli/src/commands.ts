import { ProcessChunkType, Sandbox } from "abx-native";
import { createAuthProvider, HttpClient, loadConfig, TemplateProtocol } from "abx-native/protocol";

/** Resolves to the exit code, if that may be other than 0. */
type Command = (...args: string[]) => Promise<number | void>;

export const commands: Record<string, Command> = {
  async create() {
    console.log((await Sandbox.create({ timeout: 300 })).id);
  },

  async exec(id, line) {
    const sandbox = await Sandbox.connect(id);
    for await (const chunk of sandbox.commands.stream(line)) {
      if (chunk.type === ProcessChunkType.EXIT) return chunk.exit_code ?? 1;
      process[chunk.type].write(chunk.data);
    }
  },

  async cat(id, path) {
    const sandbox = await Sandbox.connect(id);
    process.stdout.write(await sandbox.files.readBytes(path));
  },

  kill: (id) => Sandbox.killById(id),

  /** Alibaba only. */
  async templates() {
    const config = loadConfig();
    const client = new HttpClient(config, createAuthProvider(config));
    for (const template of await new TemplateProtocol(client).list()) console.log(template.templateID);
  },
};
