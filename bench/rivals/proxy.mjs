// Forwards every request to the Unix socket in the argument, with no checks. It prints its URL as JSON.
import { Agent, createServer, request } from "node:http";

const [socketPath, agent] = [process.argv[2], new Agent({ keepAlive: true })];
const server = createServer((incoming, reply) => {
  const { url: path, method, headers } = incoming;
  const relay = (answer) => answer.pipe(reply.writeHead(answer.statusCode, answer.headers));
  incoming.pipe(request({ socketPath, agent, path, method, headers }, relay));
});
server.listen(0, "127.0.0.1", () => console.log(`"http://127.0.0.1:${server.address().port}"`));
