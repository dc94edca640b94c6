import { spawn } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants } from "node:fs";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { InputError } from "../../src/runtime/input-error.ts";
import { CONTROL_PLANE, LINUX, unmetNeeds } from "../needs.ts";
import type { Measurement } from "../report.ts";
import { IN_NEW_NETWORK } from "./isolation.ts";

/** These need the 100 Services, so they are played on from that case, which choosing one of them includes. */
export const SEQUELS = ["restart", "nodes-join", "delete-all"] as const;
export const CASES_APART = [
  "first-service",
  "one-more-service",
  "hundred-services",
  "refused-service",
  "take-over",
  "side-by-side",
  "through-gateway",
  "doctor",
] as const;
export const CASE_NAMES = [...CASES_APART, ...SEQUELS];
export const PEER_SETTINGS = ["default", "best"] as const;

export interface PeerRun {
  /** The path of a cloud-controller-manager binary. */
  readonly peer: string;
  readonly cases: readonly (typeof CASE_NAMES)[number][];
  readonly settings: readonly (typeof PEER_SETTINGS)[number][];
}

export interface CaseResult {
  readonly name: string;
  readonly measurements: Measurement[];
}

/** Runs Weir and cloud-provider-azure, one after the other, and yields each case as it ends. Linux only. */
export function benchmarkPeer(run: PeerRun): AsyncGenerator<CaseResult> {
  return runIsolated(new URL("isolated.ts", import.meta.url), run);
}

/** Runs a script in a network namespace with loopback only, and yields each line of JSON that it prints. */
export async function* runIsolated<Result>(script: URL, run: Pick<PeerRun, "peer">): AsyncGenerator<Result> {
  try {
    accessSync(run.peer, constants.X_OK);
  } catch {
    throw new InputError("No program here.", "Give --peer the path of a cloud-controller-manager binary.", {
      file: run.peer,
    });
  }
  const unmet = unmetNeeds([LINUX, "unshare", "ip", ...CONTROL_PLANE]);
  if (unmet)
    throw new InputError(
      `The comparison cannot run: ${unmet}.`,
      "Install what is missing, and run it again.",
    );
  const [command, ...args] = IN_NEW_NETWORK;
  const request = JSON.stringify({ ...run, peer: resolve(run.peer) });
  const child = spawn(
    command,
    [...args, process.execPath, "--import", import.meta.resolve("tsx"), fileURLToPath(script), request],
    {
      stdio: ["ignore", "pipe", "inherit"],
    },
  );
  const succeeded = once(child, "close").then(
    ([status]) => status === 0,
    () => false,
  );
  for await (const line of createInterface(child.stdout)) yield JSON.parse(line);
  if (await succeeded) return;
  throw new InputError(
    "The comparison stopped early.",
    "See the error above, and check that this machine allows user namespaces.",
  );
}
