// Runs inside a network namespace: moto, and `weir verify` against it. It prints the command's result as JSON.
import { networkInterfaces } from "node:os";
import { eventually, freePort, startProcess, temporaryFolder } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import { runWeir } from "../support/weir.ts";

if (Object.keys(networkInterfaces()).join() !== "lo") throw new Error("This network has more than loopback.");

const port = await freePort();
const url = `http://127.0.0.1:${port}`;
const moto = startProcess(findProgram("moto_server"), ["--host", "127.0.0.1", "--port", `${port}`]);
await eventually("moto", async () => (await fetch(`${url}/moto-api/`)).ok, 180_000);
const env = {
  HOME: temporaryFolder(),
  AWS_ENDPOINT_URL: url,
  AWS_ACCESS_KEY_ID: "moto",
  AWS_SECRET_ACCESS_KEY: "moto",
  AWS_EC2_METADATA_DISABLED: "true",
  NO_PROXY: "127.0.0.1",
  no_proxy: "127.0.0.1",
};
const result = await runWeir(["verify", "--cloud", "aws", "--region", "us-east-1", "--yes", "--json"], {
  env,
});
await moto.stop();
console.log(JSON.stringify(result));
