// What a Service's annotations cannot change about a load balancer that it already has.
import type { StringMap } from "../../../model/objects.ts";
import type { Service } from "../../../model/service.ts";
import type { ServiceProblem } from "../../../model/verdict.ts";
import {
  annotationProblem,
  hasExternalType,
  isWrittenForLbc,
  kindsHonouring,
  PREFIX,
  TRUE_VALUES,
} from "./annotations.ts";
import { PRESERVE_CLIENT_IP, PROXY_PROTOCOL_V2 } from "./attributes.ts";
import { readSettings } from "./settings.ts";
import { ACTIONS_PREFIX } from "./stray-annotations.ts";
import { SCHEMA_TAG } from "./tags.ts";

const OPT_IN_ANNOTATION = "weir/apply-annotations";

const NO_GROUPS = `${PREFIX}disable-nlb-sg`;

export interface ExistingBalancer {
  readonly name: string;
  readonly internal: boolean;
  readonly groupIds: readonly string[];
  readonly tags: StringMap;
}

/**
 * Earlier versions ignored these. Acting on them at an upgrade would move, cut or admit traffic, reserve paid
 * capacity, or refuse a Service that is being served. Each has the values that change nothing.
 */
const HELD_BACK: Readonly<Record<string, RegExp | undefined>> = {
  "nlb-target-type": /^instance$/,
  "ip-address-type": /^ipv4$/,
  "ipv6-addresses": undefined,
  "enable-prefix-for-ipv6-source-nat": /^off$/,
  "source-nat-ipv6-prefixes": undefined,
  "proxy-protocol-per-target-group": undefined,
  "manage-backend-security-group-rules": /^(1|t|true)$/i,
  "inbound-sg-rules-on-private-link-traffic": /^on$/,
  "minimum-load-balancer-capacity": /^CapacityUnits\s*=\s*0$/,
  "multi-cluster-target-group": /^(0|f|false)$/i,
  "quic-enabled-ports": undefined,
};

const HELD_BACK_BY_KEY = new Map(
  Object.entries(HELD_BACK).map(([name, harmless]) => [PREFIX + name, harmless]),
);

/** Whether an earlier version built it, and its Service has not opted in since. */
export function predatesAnnotations(
  { annotations }: Service,
  { tags }: Pick<ExistingBalancer, "tags">,
): boolean {
  return !(SCHEMA_TAG in tags) && !TRUE_VALUES.includes(annotations[OPT_IN_ANNOTATION]?.trim() ?? "");
}

/** Whether `servedAs` could differ from the Service as it is written. */
export function dependsOnBalancer(service: Service): boolean {
  return (
    isWrittenForLbc(service.annotations) ||
    `${PREFIX}healthcheck-timeout` in service.annotations ||
    heldBackKeys(service).length > 0 ||
    service.families.length > 1
  );
}

/** The Service as Weir serves it on this load balancer, with a warning for each setting that is held back. */
export function servedAs(
  service: Service,
  existing: ExistingBalancer,
): { service: Service; warnings: ServiceProblem[] } {
  const annotations = { ...service.annotations };
  const namesScheme = annotations[`${PREFIX}scheme`] || annotations[`${PREFIX}internal`];
  // As under the AWS Load Balancer Controller, the default scheme is for new load balancers only.
  if (hasExternalType(annotations) && !namesScheme)
    annotations[`${PREFIX}scheme`] = existing.internal ? "internal" : "internet-facing";
  const warnings: ServiceProblem[] = [];
  if (existing.groupIds.length > 0 && TRUE_VALUES.includes(annotations[NO_GROUPS] ?? "")) {
    delete annotations[NO_GROUPS];
    warnings.push(fixedAtCreation("disable-nlb-sg", "has security groups"));
  }
  const name = annotations[`${PREFIX}name`]?.trim();
  if (name && name !== existing.name) {
    delete annotations[`${PREFIX}name`];
    warnings.push(fixedAtCreation("name", `is named ${existing.name}`));
  }
  if (!predatesAnnotations(service, existing)) return { service: { ...service, annotations }, warnings };

  const keys = heldBackKeys(service);
  for (const key of keys) delete annotations[key];
  if (hasExternalType(service.annotations)) annotations[`${PREFIX}type`] = "nlb";
  warnings.push(
    ...keys.map((key) => ({
      ...heldBack(`The annotation ${key}`),
      annotation: key,
    })),
  );
  const asksForIpv6 = service.families.length > 1 && !service.annotations[`${PREFIX}ip-address-type`];
  if (asksForIpv6) warnings.push(heldBack("The IPv6 in ipFamilies"));
  const families = service.families.length > 1 ? (["IPv4"] as const) : service.families;
  const invalid = invalidAndOnceIgnored({ ...service, annotations, families });
  for (const { annotation = "" } of invalid) delete annotations[annotation];
  warnings.push(...invalid.map((problem) => ({ ...problem, cause: `${problem.cause} ${STILL_IGNORED}` })));
  return { service: { ...service, annotations, families }, warnings };
}

const STILL_IGNORED =
  "It is ignored, as it was by the earlier version of Weir that built this load balancer.";

/** Earlier versions ignored these values, so they must not refuse the Service now. Prefix lists were never ignored. */
function invalidAndOnceIgnored(service: Service): ServiceProblem[] {
  const { settings, refusals } = readSettings(service, "own", {});
  return refusals.filter(
    ({ code, annotation }) =>
      code === "InvalidAnnotation" &&
      annotation !== undefined &&
      annotation !== `${PREFIX}security-group-prefix-lists` &&
      !kindsHonouring(annotation, "stock").includes(settings.kind),
  );
}

function heldBackKeys({ annotations }: Service): string[] {
  const isHeldBack = ([key, value]: [string, string]): boolean => {
    if (key === `${PREFIX}type`) return value === "nlb-ip";
    if (key.startsWith(ACTIONS_PREFIX)) return true;
    if (key.startsWith(`${PREFIX}target-group-attributes.`))
      return value.includes(PROXY_PROTOCOL_V2) || value.includes(PRESERVE_CLIENT_IP);
    return HELD_BACK_BY_KEY.has(key) && value.trim() !== "" && !HELD_BACK_BY_KEY.get(key)?.test(value.trim());
  };
  return Object.entries(annotations)
    .filter(isHeldBack)
    .map(([key]) => key);
}

function heldBack(subject: string): ServiceProblem {
  return {
    code: "OptInRequired",
    cause: `${subject} is not applied: an earlier version of Weir built this load balancer without it, and applying it changes live traffic.`,
    remedy: `To apply it, set the annotation ${OPT_IN_ANNOTATION} to "true". The load balancer keeps its address.`,
  };
}

function fixedAtCreation(name: string, fact: string): ServiceProblem {
  const what = `has no effect: the load balancer ${fact}, and AWS cannot change that`;
  return annotationProblem(
    "AnnotationIgnored",
    name,
    what,
    "Remove it, or create a new Service with it and move DNS over.",
  );
}
