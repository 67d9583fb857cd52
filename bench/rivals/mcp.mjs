// Two of our tools on the protocol's own SDK, with no sandbox.
import { exec } from "node:child_process";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "rival", version: "1" });

function offer(name, inputSchema, run) {
  server.registerTool(name, { inputSchema }, async (input) => {
    const structuredContent = await run(input);
    return { content: [{ type: "text", text: JSON.stringify(structuredContent) }], structuredContent };
  });
}

offer("run_command", { command: z.string() }, ({ command }) => promisify(exec)(command));
offer("read_file", { path: z.string() }, async ({ path }) => ({ content: await readFile(path, "utf8") }));
await server.connect(new StdioServerTransport());
