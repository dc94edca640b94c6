import type { RunningNode } from "./node.ts";

const PODS = "/api/v1/namespaces/default/pods";
/** On a pod: for the first, second and later pods of its ReplicaSet, the index of the node to run on. */
export const NODES_ANNOTATION = "test.weir/nodes";

export interface PodHooks {
  onStarted(address: string, nodeName: string): void;
  onStopped(address: string): void;
  /** The pod serves until this resolves. */
  preStop(name: string): Promise<unknown>;
}

/** Plays the scheduler and the kubelets for the `default` namespace. Each pod is a process in a namespace of its own. */
export function startKubelets(plane, nodes: readonly RunningNode[], hooks: PodHooks) {
  const stop = new AbortController();
  const pods = new Map();
  const countByOwner = new Map<string, number>();
  // Pods start one at a time, so that they become ready in the annotation's order.
  let starting = Promise.resolve();

  /** A strategic merge would need another content type, so this writes the whole list and repeats on a conflict. */
  async function addCondition(name: string, type: string) {
    const { metadata, status } = await plane.call("GET", `${PODS}/${name}`);
    const conditions = [
      ...status.conditions,
      { type, status: "True", lastTransitionTime: new Date().toISOString() },
    ];
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status: { conditions } };
    await plane.call("PATCH", `${PODS}/${name}/status`, patch).catch((error) => {
      if (error.status !== 409) throw error;
      return addCondition(name, type);
    });
  }

  async function start({ name, annotations, ownerReferences: [owner] }) {
    const count = countByOwner.get(owner.name) ?? 0;
    countByOwner.set(owner.name, count + 1);
    const node = nodes[JSON.parse(annotations[NODES_ANNOTATION])[count] ?? 0];
    await plane.call("POST", `${PODS}/${name}/binding`, { metadata: { name }, target: { name: node.name } });
    const { address, stop } = await node.startPod(name);
    Object.assign(pods.get(name), { address, stop });
    hooks.onStarted(address, node.name);
    await plane.call("PATCH", `${PODS}/${name}/status`, {
      status: { phase: "Running", podIP: address, podIPs: [{ ip: address }] },
    });
    await addCondition(name, "ContainersReady");
  }

  async function terminate(name: string) {
    const { address, stop } = pods.get(name);
    await hooks.preStop(name);
    await stop();
    hooks.onStopped(address);
    await plane.call("DELETE", `${PODS}/${name}?gracePeriodSeconds=0`);
  }

  // A step that fails is an unhandled rejection, which fails the run.
  function onEvent({ type, object: { metadata, spec, status } }) {
    if (type !== "ADDED" && type !== "MODIFIED") return;
    if (!pods.has(metadata.name)) {
      pods.set(metadata.name, { isReady: false, isTerminating: false });
      starting = starting.then(() => start(metadata));
    }
    const pod = pods.get(metadata.name);
    const gates = (spec.readinessGates ?? []).map(({ conditionType }) => conditionType);
    const isTrue = (wanted: string) =>
      status.conditions?.some((one) => one.type === wanted && one.status === "True");
    if (!pod.isReady && ["ContainersReady", ...gates].every(isTrue)) {
      pod.isReady = true;
      void addCondition(metadata.name, "Ready");
    }
    if (metadata.deletionTimestamp && !pod.isTerminating) {
      pod.isTerminating = true;
      void terminate(metadata.name);
    }
  }

  void (async () => {
    while (!stop.signal.aborted) await plane.connection.stream(`${PODS}?watch=true`, onEvent, stop.signal);
  })().catch((error) => {
    if (!stop.signal.aborted) throw error;
  });
  return { stop: () => stop.abort() };
}
