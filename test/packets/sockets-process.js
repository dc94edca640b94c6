// Opens sockets for the test, which cannot enter a network namespace itself. See sockets.ts.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect, createServer } from "node:net";

async function tcp({ from, fromPort, address, port, request }, signal) {
  const socket = connect({ host: address, port, localAddress: from, localPort: fromPort, signal });
  try {
    await once(socket, "connect");
    if (request === undefined) return "";
    socket.write(request);
    return (await socket.toArray()).join("");
  } finally {
    socket.destroy();
  }
}

async function udp({ from, fromPort, address, port, request }, signal) {
  const socket = createSocket("udp4");
  try {
    await once(socket.bind(fromPort, from), "listening");
    // A connected socket takes replies only from the address that it sent to.
    socket.connect(port, address, () => socket.send(request));
    return String((await once(socket, "message", { signal }))[0]);
  } finally {
    socket.close();
  }
}

process.on("message", async ({ id, exchange, listen }) => {
  if (listen) {
    const server = createServer().listen(listen, () => process.send({ id }, server, () => server.close()));
    return;
  }
  if (!exchange) {
    setImmediate(() => process.send({ id }));
    return;
  }
  try {
    const reply = await { tcp, udp }[exchange.protocol](exchange, AbortSignal.timeout(exchange.timeoutMs));
    process.send({ id, reply });
  } catch (error) {
    process.send({ id, error: error.name === "AbortError" ? "no reply" : error.code });
  }
});

// It shares the test's output, so the run could not end while it lived.
process.on("disconnect", () => process.exit());
