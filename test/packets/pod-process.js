// The application in every pod. Over TCP and UDP, it replies with its name and the source address that it sees.
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

const [pod, tcpPort, udpPort] = process.argv.slice(2);
const replyTo = (source) => JSON.stringify({ pod, source });

const tcp = createServer((socket) => {
  socket.once("data", () => socket.end(replyTo(socket.remoteAddress)));
  // A health probe may reset its connection.
  socket.on("error", () => {});
}).listen(Number(tcpPort), "0.0.0.0");
const udp = createSocket("udp4", (_, { address, port }) => udp.send(replyTo(address), port, address));
udp.bind(Number(udpPort));

await Promise.all([once(tcp, "listening"), once(udp, "listening")]);
console.log("ready");
