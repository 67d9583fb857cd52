// The command's two servers, and what would stand in their place in Node. Each pair is driven by one client.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { installed } from "../setup.mjs";

const BIN = installed("abx-native/dist/bin.js");
const rival = (name) => join(import.meta.dirname, "../rivals", name);

function start(...args) {
  const child = spawn(process.execPath, args, { stdio: ["pipe", "pipe", "inherit"] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    send: (message) => child.stdin.write(`${JSON.stringify(message)}\n`),
    receive: async () => JSON.parse((await lines.next()).value),
    close: () => (child.kill(), once(child, "exit")),
  };
}

async function mcp(...args) {
  const { send, receive, close } = start(...args);
  let id = 0;
  async function call(method, params) {
    send({ jsonrpc: "2.0", id: id++, method, params });
    return (await receive()).result;
  }
  const tool = async (name, input) => (await call("tools/call", { name, arguments: input })).structuredContent;
  const clientInfo = { name: "bench", version: "1" };
  await call("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  send({ jsonrpc: "2.0", method: "notifications/initialized" });
  return {
    run: async (command) => (await tool("run_command", { command })).stdout,
    readText: async (path) => (await tool("read_file", { path })).content,
    close,
  };
}

/** `gateway` is given a new sandbox's id, and may start a server that stands in for `serve`'s own way to it. */
async function served(gateway) {
  const { Sandbox } = await import("abx-native");
  const server = start(BIN, "serve", "--port", "0", "--json");
  const { url, api_key } = await server.receive();
  const options = { provider: "e2b", api_key, api_url: url, sandbox_url: url, domain: "localhost" };
  const { id } = await Sandbox.create(options);
  const proxy = gateway?.(id);
  const { files } = await Sandbox.connect(id, { ...options, sandbox_url: (await proxy?.receive()) ?? url });
  return { stat: (path) => files.getInfo(path), close: () => Promise.all([server.close(), proxy?.close()]) };
}

const nodeProxy = (id) => start(rival("proxy.mjs"), join(process.env.ABX_STATE_DIR, "sandboxes", id, "daemon.sock"));

export const SERVERS = {
  mcp: { open: () => mcp(BIN, "mcp", "--provider", "local") },
  mcpSdk: { label: "MCP's SDK", open: () => mcp(rival("mcp.mjs")) },
  serve: { open: () => served() },
  proxy: { label: "a `node:http` proxy", open: () => served(nodeProxy) },
};
