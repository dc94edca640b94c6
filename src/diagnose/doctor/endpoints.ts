// The last step: whether the Service has ready endpoints, and if not, why.
import { ifKnown, isUnknown, type Known, mapKnown } from "../../check/known.ts";
import { unique } from "../../model/collections.ts";
import type { IpFamily } from "../../model/objects.ts";
import type { ServicePort } from "../../model/service.ts";
import { counted, listed } from "../../runtime/words.ts";
import { type Container, selectorOf } from "./cluster.ts";
import { portName, type ServiceState } from "./inspection.ts";
import { failed, ok, type Step, unknown, warning } from "./report.ts";

export interface Endpoint {
  readonly address: string;
  /** The pod's name, or else the address. */
  readonly name: string;
  readonly node: string | undefined;
  readonly isReady: boolean;
  /** Undefined if it does not serve this port of the Service. */
  readonly port: number | undefined;
}

export function endpointsOf(
  { endpointSlices }: ServiceState,
  port: ServicePort,
  family: IpFamily,
): Known<Endpoint[]> {
  return mapKnown(endpointSlices, (slices) =>
    slices
      .filter(({ addressType }) => addressType === family)
      .flatMap(({ ports, endpoints }) => {
        const served = ports?.find(({ name }) => (name ?? "") === (port.name ?? ""));
        return (endpoints ?? []).map(({ addresses: [address = ""], conditions, nodeName, targetRef }) => ({
          address,
          name: targetRef?.name ?? address,
          node: nodeName,
          isReady: conditions?.ready !== false,
          port: served?.port,
        }));
      }),
  );
}

export function readyEndpointsOf(
  serviceState: ServiceState,
  port: ServicePort,
  family: IpFamily,
): Known<Endpoint[]> {
  return mapKnown(endpointsOf(serviceState, port, family), (all) => all.filter(isServing));
}

function isServing({ isReady, port }: Endpoint): boolean {
  return isReady && port !== undefined;
}

export function containersOf({ pods }: ServiceState): Container[] {
  return (ifKnown(pods) ?? []).flatMap(({ containers }) => containers);
}

export function endpointSteps(serviceState: ServiceState): Step[] {
  const { families, ports } = serviceState.service;
  return families.flatMap((family) => ports.flatMap((port) => stepsFor(serviceState, port, family)));
}

function stepsFor(serviceState: ServiceState, port: ServicePort, family: IpFamily): Step[] {
  const endpoints = endpointsOf(serviceState, port, family);
  if (isUnknown(endpoints)) return [unknown("endpoints", "The EndpointSlices", endpoints)];
  const ready = endpoints.filter(isServing);
  if (ready.length === 0) return [whyNoneIsReady(serviceState, port, family, endpoints)];
  const { families, localTraffic } = serviceState.service;
  const podPorts = unique(ready.flatMap((endpoint) => endpoint.port ?? []));
  const noun = families.length > 1 ? `ready ${family} endpoint` : "ready endpoint";
  const where = localTraffic ? `, on ${listed(unique(ready.flatMap(({ node }) => node ?? [])))}` : "";
  const found = ok(
    "endpoints",
    `${portName(port)} has ${counted(ready.length, noun)} at port ${podPorts.join(", ")}${where}.`,
  );
  const declared = declaredPorts(serviceState);
  const undeclared = podPorts.find(
    (number) => !declared.some(({ containerPort }) => containerPort === number),
  );
  if (undeclared === undefined || declared.length === 0) return [found];
  const detail = `${portName(port)} goes to port ${undeclared} of the pods, but they declare only ${describePorts(serviceState)}.`;
  return [
    found,
    warning(
      "endpoints",
      detail,
      "Set targetPort to the port that the pods listen on. If it is right, nothing is wrong.",
    ),
  ];
}

function whyNoneIsReady(
  serviceState: ServiceState,
  port: ServicePort,
  family: IpFamily,
  endpoints: readonly Endpoint[],
): Step {
  const { object, service } = serviceState;
  const selector = selectorOf(object);
  const showPods = `kubectl describe pods -n ${service.namespace}${selector && ` -l ${selector}`}`;
  const onPort = endpoints.filter((endpoint) => endpoint.port !== undefined);
  if (onPort.length > 0) {
    const detail = `No endpoint is ready: ${listed(onPort.map(({ name }) => name))}.`;
    return failed("endpoints", detail, `See why the pods are not ready: ${showPods}`);
  }
  if (!selector) {
    const detail = `The Service has no selector, and no EndpointSlice gives ${portName(port)} an ${family} endpoint.`;
    return failed(
      "endpoints",
      detail,
      "Add a selector, or an EndpointSlice whose port is named as the Service's.",
    );
  }
  if (endpoints.length > 0) {
    const { targetPort } = object.spec.ports?.[service.ports.indexOf(port)] ?? {};
    const declared = describePorts(serviceState);
    const detail = `${portName(port)} has the targetPort "${targetPort}", and no pod has a ${port.protocol} port of that name.${declared && ` They declare ${declared}.`}`;
    return failed(
      "endpoints",
      detail,
      "Name the port so in the pods' spec, or set targetPort to its number.",
    );
  }
  if (ifKnown(serviceState.endpointSlices)?.some((slice) => slice.endpoints?.length)) {
    const remedy = `Give the cluster's pod network ${family} addresses, or take ${family} out of the Service's ipFamilies.`;
    return failed("endpoints", `The pods have no ${family} address.`, remedy);
  }
  const pods = ifKnown(serviceState.pods);
  if (pods?.length) {
    const detail = `The selector ${selector} matches ${listed(pods.map(({ name }) => name))}, but none of them is running with an address.`;
    return failed("endpoints", detail, `See why they do not start: ${showPods}`);
  }
  return failed(
    "endpoints",
    `The selector ${selector} matches no ${pods ? "" : "running "}pod in the namespace ${service.namespace}.`,
    `Compare it with the pods' labels: kubectl get pods -n ${service.namespace} --show-labels`,
  );
}

function declaredPorts(serviceState: ServiceState): NonNullable<Container["ports"]> {
  return containersOf(serviceState).flatMap(({ ports = [] }) => ports);
}

function describePorts(serviceState: ServiceState): string {
  return listed(
    unique(
      declaredPorts(serviceState).map(
        ({ name, containerPort }) => `${containerPort}${name ? ` (${name})` : ""}`,
      ),
    ),
  );
}
