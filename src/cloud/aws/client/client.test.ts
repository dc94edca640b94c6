import { expect, test } from "vitest";
import { memoryBudget } from "../../../budget/memory-budget.ts";
import { createAwsEmulator } from "../../../emulator/aws/emulator.ts";
import { virtualRuntime } from "../../../sim/virtual-runtime.ts";
import { AwsClient } from "./client.ts";

const CONNECTION = {
  region: "us-east-1",
  endpoints: { ec2: "https://aws.invalid" },
  credentials: { accessKeyId: "emulator", secretAccessKey: "emulator" },
};

test("a throttle holds later calls, also if its call began to wait before the account was known", async () => {
  const runtime = virtualRuntime();
  const cloud = createAwsEmulator({}, runtime);
  cloud.controls.refuse({ matches: () => true, code: "Throttling" });
  const client = new AwsClient(CONNECTION, runtime, cloud.transport, memoryBudget(runtime));
  const call = client.callsOf({ signal: new AbortController().signal });
  const read = () => expect(call("ec2", "DescribeSecurityGroups", {})).rejects.toThrow();

  await runtime.clock.run(read());
  const waiting = read();
  client.learnAccount("123456789012");
  await runtime.clock.run(waiting);
  await runtime.clock.run(read());

  expect(cloud.calls().map(({ at }) => at)).toEqual([0, 1, 3]);
});

test.each(["before", "after"])(
  "a throttle that arrives %s the account is learned holds the next call",
  async (when) => {
    const runtime = virtualRuntime();
    const cloud = createAwsEmulator({}, runtime);
    cloud.controls.refuse({ matches: () => true, code: "Throttling" });
    const transport = (request) => {
      if (when === "after") client.learnAccount("123456789012");
      return cloud.transport(request);
    };
    const client = new AwsClient(CONNECTION, runtime, transport, memoryBudget(runtime));
    const call = client.callsOf({ signal: new AbortController().signal });
    const read = () => expect(call("ec2", "DescribeSecurityGroups", {})).rejects.toThrow();

    await runtime.clock.run(read());
    client.learnAccount("123456789012");
    await runtime.clock.run(read());

    expect(cloud.calls().map(({ at }) => at)).toEqual([0, 1]);
  },
);
