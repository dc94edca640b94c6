// The /_emulator routes, which are the same for both clouds and need no token.
import { isIP } from "node:net";
import { z } from "zod";
import type { NodeObject } from "../model/objects.ts";
import {
  type HttpRequest,
  type HttpResponse,
  jsonResponse,
  type Transport,
  textOf,
} from "../runtime/http.ts";
import type { Workloads } from "./kube-proxy.ts";
import type { ReachQuery, RecordedCall } from "./observation.ts";

export interface Inspectable {
  readonly transport: Transport;
  calls(): readonly RecordedCall[];
  resources(): readonly object[];
  reach(query: ReachQuery): string[];
  healthy(query: ReachQuery): string[];
  setWorkloads(workloads: Workloads): void;
  nodes(): NodeObject[];
}

const PREFIX = "/_emulator/";
const anyObject = z.looseObject({});
const LIST = z.object({
  items: z.array(
    z.discriminatedUnion("kind", [
      z.looseObject({ kind: z.literal("Service"), metadata: anyObject, spec: anyObject }),
      z.looseObject({ kind: z.literal("EndpointSlice"), metadata: anyObject }),
      z.looseObject({ kind: z.literal("Node"), metadata: anyObject }),
    ]),
  ),
});
const PROTOCOLS = ["tcp", "udp", "sctp"] as const;

export function nodeList(emulator: Inspectable): object {
  return { apiVersion: "v1", kind: "List", items: emulator.nodes() };
}

export function withInspection(emulator: Inspectable): Transport {
  return async (request) => {
    if (!URL.canParse(request.url)) return problem(400, "The request's target or Host header is not valid.");
    const { pathname, searchParams } = new URL(request.url);
    if (!pathname.startsWith(PREFIX)) return emulator.transport(request);
    if (request.method === "PUT" && pathname === `${PREFIX}workloads`) return putWorkloads(emulator, request);
    if (request.method !== "GET")
      return problem(405, `The ${PREFIX} routes take GET only, but for PUT workloads.`);
    switch (pathname.slice(PREFIX.length)) {
      case "calls":
        return jsonResponse(200, emulator.calls());
      case "resources":
        return jsonResponse(200, emulator.resources());
      case "nodes":
        return jsonResponse(200, nodeList(emulator));
      case "reach":
        return answerReach(emulator, searchParams);
      default:
        return problem(404, `No such route. Under ${PREFIX} there are calls, resources, nodes and reach.`);
    }
  };
}

function problem(status: number, error: string): HttpResponse {
  return jsonResponse(status, { error });
}

function answerReach(emulator: Inspectable, query: URLSearchParams): HttpResponse {
  const [ip, port, from] = ["ip", "port", "from"].map((name) => query.get(name) || undefined);
  const protocol = PROTOCOLS.find((each) => each === (query.get("protocol") || "tcp").toLowerCase());
  if (!ip) return problem(400, "Give ip: a frontend's address or, on AWS, a balancer's DNS name.");
  if (!/^[1-9]\d*$/.test(port ?? "") || Number(port) > 65_535) return problem(400, "Give port: 1 to 65535.");
  if (!protocol) return problem(400, "Give protocol as tcp, udp or sctp, or leave it out for tcp.");
  if (from && !isIP(from)) return problem(400, "Give from as one IP address, or leave it out.");
  const packet = { ip, port: Number(port), protocol, from };
  return jsonResponse(200, { nodes: emulator.reach(packet), healthy: emulator.healthy(packet) });
}

function putWorkloads(emulator: Inspectable, { body }: HttpRequest): HttpResponse {
  let items: z.infer<typeof LIST>["items"];
  try {
    ({ items } = LIST.parse(JSON.parse(textOf(body))));
  } catch {
    return problem(
      400,
      "Send what `kubectl get services,endpointslices,nodes --all-namespaces -o json` prints.",
    );
  }
  const ofKind = <T>(wanted: string): T[] => items.filter(({ kind }) => kind === wanted) as T[];
  const workloads: Workloads = {
    services: ofKind("Service"),
    endpointSlices: ofKind("EndpointSlice"),
    nodes: ofKind("Node"),
  };
  emulator.setWorkloads(workloads);
  return jsonResponse(200, {
    services: workloads.services.length,
    endpointSlices: workloads.endpointSlices.length,
  });
}
