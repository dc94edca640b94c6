import { CONDA_PACKAGES, findProgram } from "../test/support/programs.ts";

/** Memory and CPU time are read from /proc. */
export const LINUX = "Linux";
export const CONTROL_PLANE = ["etcd", "kube-apiserver", "kubectl"] as const;

/** Says which of `needs`, each LINUX or a program's name, this machine lacks. Undefined if it has them all. */
export function unmetNeeds(needs: readonly string[]): string | undefined {
  if (needs.includes(LINUX) && process.platform !== "linux") return "it needs Linux";
  const missing = needs.filter((need) => need !== LINUX && !findProgram(need));
  if (missing.length === 0) return undefined;
  const fetched = missing.every((name) => name in CONDA_PACKAGES);
  return `it needs ${missing.join(", ")} on the PATH${fetched ? ", or fetched by `npm test` with micromamba" : ""}`;
}
