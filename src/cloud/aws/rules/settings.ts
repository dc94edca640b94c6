import { uniqueBy } from "../../../model/collections.ts";
import type { StringMap } from "../../../model/objects.ts";
import type { Placement } from "../../../model/placement.ts";
import type { Service } from "../../../model/service.ts";
import type { ServiceProblem } from "../../../model/verdict.ts";
import { type AccessSettings, readAccess, readInternal } from "./access.ts";
import { type AddressSettings, readAddresses } from "./addresses.ts";
import {
  AnnotationParser,
  type BalancerKind,
  EXTERNAL_TYPES,
  kindsHonouring,
  needsController,
  PREFIX,
} from "./annotations.ts";
import {
  PROXY_PROTOCOL_V2,
  readBalancerAttributes,
  readListenerAttributes,
  readTargetAttributes,
} from "./attributes.ts";
import type { AwsConfig } from "./config.ts";
import { type CheckedBalancer, type HealthCheck, readHealthCheck } from "./health-check.ts";
import { type Listener, readListeners } from "./listeners.ts";
import { isReservedTag } from "./tags.ts";
import { readTargetType, type TargetType } from "./target-type.ts";

/** A listener, with the settings of the target group behind it. */
export interface ListenerSettings extends Listener {
  readonly attributes: StringMap;
  readonly check: HealthCheck;
  readonly targetFamily: AddressSettings["targetFamily"];
  readonly targetAttributes: StringMap;
}

/** What a Service asks of AWS, with its placement's defaults filled in. */
export interface LoadBalancerSettings extends AccessSettings, AddressSettings {
  readonly kind: BalancerKind;
  /** For a new load balancer, in place of the one that Weir would give it. */
  readonly name: string | undefined;
  readonly targetType: TargetType;
  readonly internal: boolean;
  readonly listeners: readonly ListenerSettings[];
  /** Ids or Name tags. Empty: Weir chooses. */
  readonly subnets: readonly string[];
  readonly proxyProtocol: boolean;
  readonly attributes: StringMap;
  /** Load balancer capacity units to reserve. With 0 there is no reservation; left out, any stays. */
  readonly capacityUnits: number | undefined;
  readonly tags: StringMap;
  readonly nodeLabels: StringMap;
}

export interface ParsedSettings extends Pick<AnnotationParser, "refusals" | "warnings"> {
  /** If there are refusals, only `ranges` and `nodeLabels` may be acted on. */
  readonly settings: LoadBalancerSettings;
}

const DEFAULT_KINDS: Readonly<Record<Placement, BalancerKind>> = { own: "network", stock: "classic" };
const TAG_TEXT = /^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$/u;

export function readSettings(service: Service, placement: Placement, config: AwsConfig): ParsedSettings {
  const kind = readKind(new AnnotationParser(service.annotations)) ?? DEFAULT_KINDS[placement];
  const applies = ([key]: [string, string]): boolean => kindsHonouring(key, placement).includes(kind);
  const annotations = new AnnotationParser(
    Object.fromEntries(Object.entries(service.annotations).filter(applies)),
  );
  readKind(annotations);
  const internal = readInternal(service, annotations);
  const targetType = readTargetType(annotations, placement, kind);
  const listeners = readListeners(service, annotations, kind, targetType, placement);
  const canHaveIpv6 = placement === "own" && kind === "network";
  const addresses = readAddresses(service, annotations, { internal, canHaveIpv6, listeners });
  const proxyProtocol = annotations.oneOf("proxy-protocol", ["*"]) !== undefined;
  const checked: CheckedBalancer = { service, placement, kind, targetType, sharedProbe: config.sharedProbe };
  const listenerAttributes = readListenerAttributes(annotations, listeners);
  const byPort =
    kind === "network"
      ? readTargetAttributes(annotations, placement, targetType, listeners, proxyProtocol)
      : undefined;
  const withTargetGroup = (listener: Listener): ListenerSettings => {
    const targetAttributes = byPort?.get(listener.port) ?? {};
    return {
      ...listener,
      attributes: listenerAttributes.get(listener.port) ?? {},
      check: readHealthCheck(annotations, checked, listener, targetAttributes[PROXY_PROTOCOL_V2] === "true"),
      targetFamily: addresses.targetFamily,
      targetAttributes,
    };
  };
  const settings: LoadBalancerSettings = {
    kind,
    name: readName(annotations),
    targetType,
    internal,
    listeners: listeners.map(withTargetGroup),
    ...readAccess(service, annotations, placement, addresses.dualStack),
    subnets: annotations.listOf("subnets", () => true, "subnets"),
    ...addresses,
    proxyProtocol,
    attributes: readBalancerAttributes(annotations, kind),
    capacityUnits: readCapacityUnits(annotations, listeners),
    tags: readTags(annotations),
    nodeLabels: annotations.pairs("target-node-labels"),
  };
  // Weir always joins TCP and UDP on one port, so this only has to be well formed.
  annotations.flag("enable-tcp-udp-listener");
  refuseUnsupported(annotations);
  const named = service.ports.find(({ targetPort }) => typeof targetPort === "string");
  if (named && targetType === "ip" && settings.withoutGroups && settings.managesBackendRules) {
    const what = `makes Weir open the pods' ports by number, and the targetPort of port ${named.port} is a name`;
    annotations.refuse("disable-nlb-sg", what, "Give each targetPort as a number, or remove it.");
  }
  return { settings, refusals: distinct(annotations.refusals), warnings: distinct(annotations.warnings) };
}

/** Each listener reads the health check's annotations, and finds the same faults in them. */
function distinct(problems: readonly ServiceProblem[]): ServiceProblem[] {
  return uniqueBy(problems, ({ cause }) => cause);
}

function readKind(annotations: AnnotationParser): BalancerKind | undefined {
  const type = annotations.text("type");
  if (type === undefined) return undefined;
  if (type === "nlb" || EXTERNAL_TYPES.includes(type)) return "network";
  return ["classic", "clb", "elb"].includes(type)
    ? "classic"
    : annotations.malformed("type", '"nlb", "external" or "classic"');
}

/** AWS's rule for names. One in the form of Weir's own is refused too, as it could be another Service's. */
function readName(annotations: AnnotationParser): string | undefined {
  const name = annotations.text("name");
  if (name === undefined || /^(?!internal-|-)(?!weir-.*-[\da-f]{16}$)[a-z\d-]{1,32}(?<!-)$/i.test(name))
    return name;
  return annotations.malformed(
    "name",
    'at most 32 letters, digits and hyphens, with no hyphen at either end and no "internal-" in front',
  );
}

function readCapacityUnits(
  annotations: AnnotationParser,
  listeners: readonly Listener[],
): number | undefined {
  const name = "minimum-load-balancer-capacity";
  const text = annotations.text(name);
  if (text === undefined) return undefined;
  const units = Number(/^CapacityUnits\s*=\s*(\d{1,9})$/.exec(text)?.[1]);
  if (Number.isNaN(units)) return annotations.malformed(name, "CapacityUnits=NUMBER");
  if (units > 0 && listeners.some(({ protocol }) => protocol === "TLS"))
    annotations.refuse(name, "reserves capacity, which AWS does not do beside a TLS listener", "Remove it.");
  return units;
}

function refuseUnsupported(annotations: AnnotationParser): void {
  if (annotations.flag("multi-cluster-target-group")) {
    const needs = "a TargetGroupBinding in each cluster, to record which targets are whose";
    annotations.refusals.push(needsController(`${PREFIX}multi-cluster-target-group`, needs));
  }
  if (annotations.text("quic-enabled-ports") !== undefined) {
    const needs =
      "a server id in each pod, which that controller's webhook injects and its TargetGroupBinding registers";
    annotations.refusals.push(needsController(`${PREFIX}quic-enabled-ports`, needs));
  }
}

function readTags(annotations: AnnotationParser): StringMap {
  const name = "additional-resource-tags";
  const tags = Object.entries(annotations.pairs(name));
  const isValid = ([key, value]: [string, string]): boolean =>
    key.length <= 128 && value.length <= 256 && TAG_TEXT.test(key + value) && !/^aws:/i.test(key);
  if (!tags.every(isValid)) {
    annotations.malformed(name, "key=value pairs of letters, digits, spaces and _.:/+-@, with no aws: key");
  }
  for (const [key] of tags.filter(([key]) => isReservedTag(key))) {
    annotations.ignore(name, `for ${key}, which says who owns a resource`, "Remove that tag.");
  }
  return Object.fromEntries(tags.filter(([key]) => !isReservedTag(key)));
}
