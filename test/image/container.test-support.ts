// Runs the image under bubblewrap: read-only, with no capabilities, and as PID 1. It shares this machine's network.
import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { onTestFinished } from "vitest";
import type { startControlPlane } from "../support/control-plane.ts";
import { eventually, startProcess, temporaryFolder } from "../support/process.ts";
import { findProgram, lacksPrograms } from "../support/programs.ts";
import type { Image } from "./dockerfile.test-support.ts";

type ControlPlane = Awaited<ReturnType<typeof startControlPlane>>;

interface ContainerOptions {
  /** In place of the image's entry point. */
  readonly command?: readonly string[];
  readonly args?: readonly string[];
  readonly env?: Record<string, string>;
  /** Folders of this machine, by where they are mounted. */
  readonly mounts?: Record<string, string>;
}

const NAMESPACES = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts"];
const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** For `describe.skipIf`. A machine that forbids user namespaces is no failure, even in CI. */
export function lacksContainers() {
  const skip = (reason: string) => {
    console.warn(`Skipping the image's tests: ${reason}`);
    return true;
  };
  if (process.platform !== "linux") return skip("they need Linux.");
  if (lacksPrograms("bwrap")) return true;
  const trial = [...NAMESPACES, "--ro-bind", "/", "/", "--proc", "/proc", "true"];
  const { status, stderr } = spawnSync(findProgram("bwrap"), trial, { encoding: "utf8" });
  return status !== 0 && skip(`user namespaces cannot be made here. ${stderr}`);
}

export function folderWith(files: Record<string, string | Uint8Array>) {
  const folder = temporaryFolder();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** In place of the base image: the Node that runs the tests, its libraries, and the base image's users. */
function baseImage() {
  const libraries = execFileSync("ldd", [process.execPath], { encoding: "utf8" }).match(/\/\S+(?= \(0x)/g);
  const passwd = "root:x:0:0::/root:/bin/bash\nnode:x:1000:1000::/home/node:/bin/bash\n";
  const files = [process.execPath, ...libraries].map((path) => [normalize(path), realpathSync(path)]);
  return {
    mounts: { ...Object.fromEntries(files), "/etc/passwd": join(folderWith({ passwd }), "passwd") },
    env: { PATH: dirname(process.execPath) },
  };
}

export function startContainer(image: Image, { command, args, env, mounts }: ContainerOptions = {}) {
  const base = baseImage();
  const layers = Object.fromEntries(
    readdirSync(image.root).map((name) => [`/${name}`, join(image.root, name)]),
  );
  const [uid, gid] = image.user.split(":");
  const container = startProcess(findProgram("bwrap"), [
    ...NAMESPACES,
    ...["--as-pid-1", "--die-with-parent", "--cap-drop", "ALL", "--uid", uid, "--gid", gid],
    ...Object.entries({ ...base.mounts, ...layers, ...mounts }).flatMap(([at, from]) => [
      "--ro-bind",
      from,
      at,
    ]),
    ...["--proc", "/proc", "--dev", "/dev", "--remount-ro", "/", "--chdir", image.workdir, "--clearenv"],
    ...Object.entries({ ...base.env, ...env }).flatMap((variable) => ["--setenv", ...variable]),
    ...(command ?? [...image.entrypoint, ...(args ?? image.cmd)]),
  ]);
  onTestFinished(() => container.stop("SIGKILL"));
  return {
    ...container,
    /** Signals the container's process, since bubblewrap passes no signal on. */
    stop() {
      const { pid } = container.child;
      process.kill(Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"), 10), "SIGTERM");
      return container.exited;
    },
  };
}

/** Does a kubelet's work for one pod of a Deployment, and resolves once each of its probes has passed. */
export async function startPod(image: Image, plane: ControlPlane, namespace: string, deployment: string) {
  const { spec } = await plane.call("GET", `/apis/apps/v1/namespaces/${namespace}/deployments/${deployment}`);
  const pod = spec.template.spec;
  const [container] = pod.containers;
  const call = (method, path, body?) => plane.call(method, `/api/v1/namespaces/${namespace}/${path}`, body);
  const secret = async (name: string) =>
    Object.fromEntries(
      Object.entries((await call("GET", `secrets/${name}`)).data).map(([key, value]) => [key, atob(value)]),
    );

  const { hostname, port } = new URL(plane.server);
  const env = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
  for (const { name, value, valueFrom } of container.env ?? [])
    env[name] = value ?? (await secret(valueFrom.secretKeyRef.name))[valueFrom.secretKeyRef.key];

  const mounts = {};
  for (const { name, mountPath } of container.volumeMounts ?? []) {
    const volume = pod.volumes.find((each) => each.name === name);
    const data = volume.secret
      ? await secret(volume.secret.secretName)
      : (await call("GET", `configmaps/${volume.configMap.name}`)).data;
    const items = volume.secret?.items?.map(({ key, path }) => [path, data[key]]);
    mounts[mountPath] = folderWith(items ? Object.fromEntries(items) : data);
  }
  if (pod.automountServiceAccountToken !== false) {
    const { status } = await call("POST", `serviceaccounts/${pod.serviceAccountName}/token`, { spec: {} });
    const ca = readFileSync(join(plane.folder, "certs/apiserver.crt"));
    mounts[SERVICE_ACCOUNT] = folderWith({ token: status.token, "ca.crt": ca, namespace });
  }

  const args = container.args.map((arg) => arg.replace(/\$\((\w+)\)/g, (whole, name) => env[name] ?? whole));
  const asUser = { ...image, user: `${pod.securityContext.runAsUser}:${pod.securityContext.runAsGroup}` };
  const running = startContainer(asUser, { args, env, mounts });
  const portOf = (name: string) => container.ports.find((each) => each.name === name).containerPort;
  const hasExited = () => running.child.exitCode !== null;
  for (const { httpGet } of [container.startupProbe, container.readinessProbe, container.livenessProbe]) {
    const url = `http://127.0.0.1:${portOf(httpGet.port)}${httpGet.path}`;
    await eventually(url, async () => hasExited() || (await fetch(url)).ok);
    if (hasExited()) throw new Error(`${deployment} exited:\n${(await running.exited).stderr}`);
  }
  return { ...running, portOf };
}
