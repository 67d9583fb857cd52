// The least that a call can cost in JS: undici's lowest layer and JSON, with no models, retries or error mapping.

const WINDOW_BYTES = 16 << 20;
const ENVELOPE_HEAD_BYTES = 5;

function envelope(message) {
  const frame = Buffer.from(" ".repeat(ENVELOPE_HEAD_BYTES) + JSON.stringify(message));
  frame[0] = 0;
  frame.writeUInt32BE(frame.length - ENVELOPE_HEAD_BYTES, 1);
  return frame;
}

/** Gives a function that takes a stream's chunks, and passes on each whole message. */
function unframing(onMessage) {
  let rest = Buffer.alloc(0);
  return (chunk) => {
    rest = rest.length ? Buffer.concat([rest, chunk]) : chunk;
    while (rest.length >= ENVELOPE_HEAD_BYTES) {
      const end = ENVELOPE_HEAD_BYTES + rest.readUInt32BE(1);
      if (rest.length < end) return;
      onMessage(JSON.parse(rest.toString("utf8", ENVELOPE_HEAD_BYTES, end)));
      rest = rest.subarray(end);
    }
  };
}

async function undici({ envd }) {
  const { Client, Pool } = await import("undici");
  // One HTTP/2 connection carries every call, where HTTP/1.1 needs one for each in flight.
  const h2Options = { connectionWindowSize: WINDOW_BYTES, settings: { initialWindowSize: WINDOW_BYTES } };
  const dispatcher = envd.startsWith("https:") ? new Client(envd, { h2Options }) : new Pool(envd);
  const send = (method, path, type, body, onChunk) =>
    new Promise((resolve, reject) => {
      const headers = ["content-type", type, "x-access-token", "token"];
      dispatcher.dispatch(
        { method, path, headers, body },
        {
          onRequestStart() {},
          onResponseStart() {},
          onResponseData: (_, chunk) => onChunk(chunk),
          onResponseEnd: resolve,
          onResponseError: (_, error) => reject(error),
        },
      );
    });
  async function whole(method, path, type, body) {
    const chunks = [];
    await send(method, path, type, body, (chunk) => chunks.push(chunk));
    return chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
  }
  const call = async (rpc, path) =>
    JSON.parse(await whole("POST", `/filesystem.Filesystem/${rpc}`, "application/json", JSON.stringify({ path })));
  const file = (method, path, body) =>
    whole(method, `/files?path=${encodeURIComponent(path)}`, "application/octet-stream", body);
  return {
    stat: async (path) => (await call("Stat", path)).entry,
    list: async (path) => (await call("ListDir", path)).entries,
    read: (path) => file("GET", path),
    write: (path, data) => file("POST", path, Buffer.from(data)),
    async run(line) {
      const [output, request] = [[], envelope({ process: { cmd: "/bin/sh", args: ["-c", line] } })];
      const onChunk = unframing(({ event }) => event?.data && output.push(Buffer.from(event.data.stdout, "base64")));
      await send("POST", "/process.Process/Start", "application/connect+json", request, onChunk);
      return Buffer.concat(output).toString();
    },
  };
}

export const UNDICI = { undici: { label: "`undici`", open: undici } };
