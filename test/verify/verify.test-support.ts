import { createAwsEmulator } from "../../src/emulator/aws/emulator.ts";
import { createAzureEmulator } from "../../src/emulator/azure/emulator.ts";
import { HOUR_MS } from "../../src/runtime/clock.ts";
import { virtualRuntime } from "../../src/sim/virtual-runtime.ts";
import { awsVerification } from "../../src/verify/aws/verification.ts";
import { azureVerification } from "../../src/verify/azure/verification.ts";
import { verify } from "../../src/verify/verify.ts";

const ENDPOINT = "https://cloud.invalid";

/** `only` names the experiments to run. `intercept` stands between Weir and the emulator. */
export function onAzure({ only, intercept, ...options } = {}) {
  const runtime = virtualRuntime();
  const emulator = createAzureEmulator(options, runtime);
  const target = {
    endpoint: ENDPOINT,
    signIn: async () => ({ token: emulator.mintToken(), expiresAtMs: runtime.clock.nowMs() + HOUR_MS }),
    subscriptionId: emulator.cloudConfig.subscriptionId,
    location: "eastus",
    vmSize: "Standard_D2s_v3",
  };
  return rig(
    runtime,
    emulator,
    (transport) => azureVerification(target, runtime, transport),
    only,
    intercept,
  );
}

export function onAws({ only, intercept, ...options } = {}) {
  const runtime = virtualRuntime();
  const emulator = createAwsEmulator(options, runtime);
  const connection = {
    region: "us-east-1",
    endpoints: { ec2: ENDPOINT, elb: ENDPOINT },
    credentials: { accessKeyId: "emulator", secretAccessKey: "emulator" },
  };
  return rig(
    runtime,
    emulator,
    (transport) => awsVerification(connection, runtime, transport),
    only,
    intercept,
  );
}

function rig({ clock }, emulator, open, only, intercept = (request, send) => send(request)) {
  const verification = open((request) => intercept(request, emulator.transport));
  const experiments = verification.experiments.filter(({ name }) => only?.includes(name) ?? true);
  const [interrupt, abandon] = [new AbortController(), new AbortController()];
  const lines = [];
  const controls = {
    interrupt: interrupt.signal,
    abandon: abandon.signal,
    progress: (line) => lines.push(line),
  };
  return {
    clock,
    emulator,
    verification,
    interrupt,
    abandon,
    lines,
    before: emulator.resources(),
    run: () => clock.run(verify({ ...verification, experiments }, controls)),
  };
}

/** By name, all that are neither as assumed nor among those that are never tried. */
export const surprisesIn = ({ experiments }) =>
  Object.fromEntries(
    experiments
      .filter(({ status }) => !["as-assumed", "not-tried"].includes(status))
      .map(({ name, status }) => [name, status]),
  );

/** GUIDs, resource ids, ARNs, accounts, EC2's ids, addresses, host names and the scratch name. */
export const IDS =
  /[\da-f]{8}-[\da-f]{4}|\/subscriptions|arn:|\d{12}|\b[a-z]+-0[\da-f]{8}|\d+\.\d+\.\d+\.\d+|\.invalid|amazonaws|weir-verify/i;
