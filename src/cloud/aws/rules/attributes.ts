import type { StringMap } from "../../../model/objects.ts";
import type { Placement } from "../../../model/placement.ts";
import { type AnnotationParser, type BalancerKind, EXTERNAL_TYPES } from "./annotations.ts";
import {
  BALANCER_FORMATS,
  LISTENER_FORMATS,
  readAttributes,
  TARGET_GROUP_FORMATS,
} from "./attribute-formats.ts";
import type { Listener } from "./listeners.ts";
import type { TargetType } from "./target-type.ts";

export const CROSS_ZONE = "load_balancing.cross_zone.enabled";
export const PRESERVE_CLIENT_IP = "preserve_client_ip.enabled";
export const PROXY_PROTOCOL_V2 = "proxy_protocol_v2.enabled";
export const DELETION_PROTECTION = "deletion_protection.enabled";

/** What a new instance target group has. */
export const TARGET_DEFAULTS: StringMap = { [PRESERVE_CLIENT_IP]: "true", [PROXY_PROTOCOL_V2]: "false" };

/** What a new target group has. AWS hides the client's address from IP targets, unless they take UDP. */
export function targetDefaultsOf(targetType: TargetType, protocol: string): StringMap {
  return {
    ...TARGET_DEFAULTS,
    [PRESERVE_CLIENT_IP]: `${targetType === "instance" || protocol.includes("UDP")}`,
  };
}

/** What a new balancer has. Classic's nested attributes are written as `Outer.Inner`. */
export const BALANCER_DEFAULTS: Readonly<Record<BalancerKind, StringMap>> = {
  network: { [CROSS_ZONE]: "false", "access_logs.s3.enabled": "false" },
  classic: {
    "CrossZoneLoadBalancing.Enabled": "false",
    "AccessLog.Enabled": "false",
    "ConnectionDraining.Enabled": "false",
    "ConnectionSettings.IdleTimeout": "60",
  },
};

/** The attributes that Weir manages. One that is left out keeps whatever value it has. */
export function readBalancerAttributes(annotations: AnnotationParser, kind: BalancerKind): StringMap {
  const listed = readAttributes(annotations, "attributes", BALANCER_FORMATS);
  // As in the AWS Load Balancer Controller, an annotation for one attribute overrides the list.
  const crossZone = annotations.flag("cross-zone-load-balancing-enabled", listed[CROSS_ZONE] === "true");
  const logs = annotations.flag("access-log-enabled") || listed["access_logs.s3.enabled"] === "true";
  const bucket = logs
    ? (annotations.text("access-log-s3-bucket-name") ?? listed["access_logs.s3.bucket"])
    : undefined;
  const prefix = logs
    ? (annotations.text("access-log-s3-bucket-prefix") ?? listed["access_logs.s3.prefix"] ?? "")
    : undefined;
  if (logs && !bucket) {
    if (listed["access_logs.s3.enabled"] === "true") {
      annotations.refuse(
        "attributes",
        "turns access logs on and names no bucket",
        "Add access_logs.s3.bucket.",
      );
    } else {
      const remedy = "Name one in the aws-load-balancer-access-log-s3-bucket-name annotation.";
      annotations.refuse("access-log-enabled", "needs a bucket", remedy);
    }
  }
  if (kind === "network") {
    return {
      ...listed,
      ...asText({
        [CROSS_ZONE]: crossZone,
        "access_logs.s3.enabled": logs,
        "access_logs.s3.bucket": bucket,
        "access_logs.s3.prefix": prefix,
      }),
    };
  }
  const emitInterval = annotations.oneOf("access-log-emit-interval", ["5", "60"]);
  return asText({
    "CrossZoneLoadBalancing.Enabled": crossZone,
    "AccessLog.Enabled": logs,
    "AccessLog.S3BucketName": bucket,
    "AccessLog.S3BucketPrefix": prefix,
    "AccessLog.EmitInterval": logs ? emitInterval : undefined,
    "ConnectionDraining.Enabled": annotations.flag("connection-draining-enabled"),
    "ConnectionDraining.Timeout": annotations.integer("connection-draining-timeout", 1, 3600),
    "ConnectionSettings.IdleTimeout": annotations.integer("connection-idle-timeout", 1, 4000) ?? 60,
  });
}

/** By listener port. */
export function readListenerAttributes(
  annotations: AnnotationParser,
  listeners: readonly Listener[],
): Map<number, StringMap> {
  const byPort = new Map<number, StringMap>();
  const nameOf = ({ protocol, port }: Listener): string => `listener-attributes.${protocol}-${port}`;
  for (const name of annotations.namesAfter("listener-attributes.")) {
    const attributes = readAttributes(annotations, name, LISTENER_FORMATS);
    const listener = listeners.find((one) => nameOf(one) === name);
    if (!listener) {
      const remedy = `End its name with one of ${listeners.map((one) => `${one.protocol}-${one.port}`).join(", ")}.`;
      annotations.ignore(name, "as the load balancer has no such listener", remedy);
    } else if (!listener.protocol.startsWith("TCP") && "tcp.idle_timeout.seconds" in attributes) {
      const what = `sets the idle timeout, which AWS fixes for a ${listener.protocol} listener`;
      annotations.refuse(name, what, "Remove it.");
    } else byPort.set(listener.port, attributes);
  }
  return byPort;
}

/** The attributes of each listener's target group, by the listener's port. */
export function readTargetAttributes(
  annotations: AnnotationParser,
  placement: Placement,
  targetType: TargetType,
  listeners: readonly Listener[],
  proxyProtocol: boolean,
): Map<number, StringMap> {
  const common =
    placement === "own"
      ? readAttributes(annotations, "target-group-attributes", TARGET_GROUP_FORMATS)
      : stockTargetAttributes(annotations, proxyProtocol);
  const ports = listeners.map(({ port }) => `${port}`);
  const forPort = new Map<string, StringMap>();
  for (const name of annotations.namesAfter("target-group-attributes.")) {
    const port = name.slice(name.indexOf(".") + 1);
    forPort.set(port, readAttributes(annotations, name, TARGET_GROUP_FORMATS));
    if (!ports.includes(port))
      annotations.ignore(
        name,
        "as the Service has no such port",
        `End its name with one of ${ports.join(", ")}.`,
      );
  }
  const proxied = proxiedPorts(annotations, ports);
  // Under the AWS Load Balancer Controller the annotation overrides the attribute. On other Services it is the reverse.
  const proxyProtocolWins = proxyProtocol && EXTERNAL_TYPES.includes(annotations.text("type") ?? "");
  const attributesOf = ({ port, protocol }: Listener): StringMap => {
    const annotated = { ...common, ...forPort.get(`${port}`) };
    const isUdp = protocol.includes("UDP");
    if (isUdp && annotated[PRESERVE_CLIENT_IP] === "false") {
      const name = forPort.get(`${port}`)?.[PRESERVE_CLIENT_IP]
        ? (`target-group-attributes.${port}` as const)
        : "target-group-attributes";
      annotations.refuse(
        name,
        `hides the client's address, which UDP port ${port} cannot do`,
        `Remove ${PRESERVE_CLIENT_IP}=false.`,
      );
    }
    if (placement === "stock") return annotated;
    // These two are always stated, so that removing an annotation restores their default.
    return {
      [PRESERVE_CLIENT_IP]: `${isUdp || targetType === "instance"}`,
      [PROXY_PROTOCOL_V2]: `${proxyProtocol}`,
      ...annotated,
      ...(proxied && { [PROXY_PROTOCOL_V2]: `${proxyProtocol || proxied.includes(`${port}`)}` }),
      ...(proxyProtocolWins && { [PROXY_PROTOCOL_V2]: "true" }),
    };
  };
  return new Map(listeners.map((listener) => [listener.port, attributesOf(listener)]));
}

/** cloud-provider-aws takes two attributes only, and keeps the last value of one that is removed. */
function stockTargetAttributes(annotations: AnnotationParser, proxyProtocol: boolean): StringMap {
  const annotated = annotations.pairs("target-group-attributes");
  const isValid = ([key, value]: [string, string]): boolean =>
    Object.hasOwn(TARGET_DEFAULTS, key) && (value === "true" || value === "false");
  if (!Object.entries(annotated).every(isValid)) {
    const expected = `${PRESERVE_CLIENT_IP}=true|false, ${PROXY_PROTOCOL_V2}=true|false, or both. Other attributes need the class weir/load-balancer`;
    annotations.malformed("target-group-attributes", expected);
  }
  // The stock controller ignores it here, so honouring it on take-over would break the backends.
  if (proxyProtocol && annotated[PROXY_PROTOCOL_V2] !== "true") {
    const remedy = `Use aws-load-balancer-target-group-attributes: ${PROXY_PROTOCOL_V2}=true, or remove it.`;
    annotations.ignore("proxy-protocol", "on the Network Load Balancer of an unclassed Service", remedy);
  }
  return annotated;
}

function proxiedPorts(annotations: AnnotationParser, ports: readonly string[]): string[] | undefined {
  const name = "proxy-protocol-per-target-group";
  if (annotations.text(name) === undefined) return undefined;
  const named = annotations.listOf(name, (item) => /^\d+$/.test(item), "port numbers");
  const strays = named.filter((port) => !ports.includes(port));
  if (strays.length > 0)
    annotations.ignore(
      name,
      `for ${strays.join(", ")}, as the Service has no such port`,
      "List the Service's ports.",
    );
  return named;
}

function asText(values: Record<string, string | number | boolean | undefined>): StringMap {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([key, value]) => [key, String(value)]));
}
