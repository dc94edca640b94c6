import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

export const TOOLS_DIR = fileURLToPath(new URL("../../.tools", import.meta.url));

/** The programs that `npm test` installs when they are missing, and their conda-forge packages. */
export const CONDA_PACKAGES: Record<string, string> = {
  etcd: "etcd",
  "kube-apiserver": "kubernetes-server=1.34",
  kubectl: "kubernetes-client=1.34",
  "valkey-server": "valkey-server",
  helm: "kubernetes-helm",
  actionlint: "actionlint",
  shellcheck: "shellcheck",
  ...(process.platform === "linux" && { bwrap: "bubblewrap" }),
};

/** Those that their own tests in test/clients/ install. */
const FETCHED_CLIENTS = ["bicep", "moto_server", "terragrunt", "tofu"];

export function findProgram(name: string) {
  const folders = [
    process.env.KUBEBUILDER_ASSETS,
    ...(process.env.PATH ?? "").split(delimiter),
    join(TOOLS_DIR, "bin"),
  ];
  return folders
    .filter((folder): folder is string => Boolean(folder))
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

function isExecutable(path: string) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** For `describe.skipIf`. Says how to get what is missing; under CI=true, that is a failure. */
export function lacksPrograms(...names: string[]) {
  const missing = names.filter((name) => !findProgram(name));
  if (missing.length === 0) return false;
  const remedies = missing.map((name) =>
    name in CONDA_PACKAGES || FETCHED_CLIENTS.includes(name)
      ? `${name}: put it on PATH, or install micromamba and the tests fetch it from conda-forge`
      : `${name}: install it with your system's package manager`,
  );
  const message = `These tests need programs that are missing.\n  ${remedies.join("\n  ")}`;
  if (process.env.CI === "true") throw new Error(message);
  console.warn(`Skipping. ${message}`);
  return true;
}
