import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually, temporaryFolder } from "../support/process.ts";
import { findProgram } from "../support/programs.ts";
import type { DataPlane, Machine } from "./data-plane.ts";
import { besideTests } from "./namespace.ts";

export const POD_PORTS = { tcp: 8080, udp: 8053 };

export type RunningNode = Awaited<ReturnType<typeof startNode>>;

/** A machine with the real kube-proxy. Its pods have addresses of its subnet, as with Azure CNI and Amazon's VPC CNI. */
export async function startNode(machine: Machine, dataPlane: DataPlane, kubeconfig: string) {
  const namespace = await dataPlane.attachMachine(machine);
  const config = join(temporaryFolder(), "kube-proxy.json");
  writeFileSync(
    config,
    JSON.stringify({
      apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
      kind: "KubeProxyConfiguration",
      mode: "nftables",
      hostnameOverride: machine.name,
      clientConnection: { kubeconfig },
      detectLocalMode: "InterfaceNamePrefix",
      detectLocal: { interfaceNamePrefix: "pod" },
      // Any other values would have it change settings that belong to the host.
      conntrack: { maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s" },
      oomScoreAdj: 0,
    }),
  );
  const kubeProxy = namespace.start(findProgram("kube-proxy"), [`--config=${config}`]);
  const processes = [kubeProxy];
  let pods = 0;

  return {
    ...machine,
    kubeProxy,
    async startPod(name: string) {
      const link = `pod${++pods}`;
      const address = machine.address.replace(/\d+\.\d+$/, `${100 + machine.number}.${pods}`);
      const pod = await namespace.attach(link, link, [address], machine.address);
      await dataPlane.namespace.shell(
        `ip route add ${address} via ${machine.address} dev ${machine.link} onlink`,
      );
      const server = pod.start(process.execPath, [
        besideTests("pod-process.js"),
        name,
        `${POD_PORTS.tcp}`,
        `${POD_PORTS.udp}`,
      ]);
      processes.push(server);
      await eventually(`the pod ${name} to listen`, () => server.output.stdout);
      return { address, stop: () => server.stop("SIGKILL") };
    },
    async powerOff() {
      await namespace.shell("ip link set eth0 down");
      await Promise.all(processes.map((one) => one.stop("SIGKILL")));
    },
  };
}
