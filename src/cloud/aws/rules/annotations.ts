import type { StringMap } from "../../../model/objects.ts";
import type { Placement } from "../../../model/placement.ts";
import type { ServiceProblem } from "../../../model/verdict.ts";

export const PREFIX = "service.beta.kubernetes.io/aws-load-balancer-";

export type BalancerKind = "network" | "classic";

export const KIND_NAMES: Readonly<Record<BalancerKind, string>> = {
  network: "Network Load Balancer",
  classic: "Classic Load Balancer",
};

/** The annotations that Weir honours on any Service, without the prefix, and the kind of balancer that each applies to. */
export const HONOURED = {
  type: "both",
  "nlb-target-type": "both",
  internal: "both",
  scheme: "both",
  subnets: "both",
  "eip-allocations": "network",
  "private-ipv4-addresses": "network",
  "security-groups": "both",
  "extra-security-groups": "both",
  "ssl-cert": "both",
  "ssl-ports": "both",
  "ssl-negotiation-policy": "both",
  "backend-protocol": "both",
  "proxy-protocol": "both",
  "healthcheck-protocol": "both",
  "healthcheck-port": "both",
  "healthcheck-path": "both",
  "healthcheck-interval": "both",
  "healthcheck-timeout": "classic",
  "healthcheck-healthy-threshold": "both",
  "healthcheck-unhealthy-threshold": "both",
  "cross-zone-load-balancing-enabled": "both",
  "connection-idle-timeout": "classic",
  "connection-draining-enabled": "classic",
  "connection-draining-timeout": "classic",
  "access-log-enabled": "both",
  "access-log-s3-bucket-name": "both",
  "access-log-s3-bucket-prefix": "both",
  "access-log-emit-interval": "classic",
  "target-group-attributes": "network",
  "additional-resource-tags": "both",
  "target-node-labels": "both",
} as const satisfies Record<string, BalancerKind | "both">;

/**
 * The AWS Load Balancer Controller's, which Weir honours under its own class only. cloud-provider-aws ignores them, so
 * honouring them on a Service with no class would make a take-over write.
 */
export const HONOURED_UNDER_CLASS = {
  name: "network",
  attributes: "network",
  "listener-attributes.": "network",
  "target-group-attributes.": "network",
  "proxy-protocol-per-target-group": "network",
  "alpn-policy": "network",
  "healthcheck-timeout": "network",
  "healthcheck-success-codes": "network",
  "ip-address-type": "network",
  "ipv6-addresses": "network",
  "enable-prefix-for-ipv6-source-nat": "network",
  "source-nat-ipv6-prefixes": "network",
  "security-group-prefix-lists": "both",
  "manage-backend-security-group-rules": "both",
  "disable-nlb-sg": "network",
  "inbound-sg-rules-on-private-link-traffic": "network",
  "enable-icmp-for-path-mtu-discovery": "both",
  "enable-tcp-udp-listener": "network",
  "minimum-load-balancer-capacity": "network",
  "multi-cluster-target-group": "network",
  "quic-enabled-ports": "network",
} as const satisfies Record<string, BalancerKind | "both">;

/** A name that ends in a dot goes on with a port. */
export type AnnotationName =
  | keyof typeof HONOURED
  | keyof typeof HONOURED_UNDER_CLASS
  | `${"listener" | "target-group"}-attributes.${string}`;

const KINDS_BY_PLACEMENT: Readonly<Record<Placement, readonly ReadonlyMap<string, string>[]>> = {
  stock: [new Map(Object.entries(HONOURED))],
  own: [new Map(Object.entries(HONOURED)), new Map(Object.entries(HONOURED_UNDER_CLASS))],
};

/** The kinds of balancer on which the annotation with this key takes effect. None for a key that is unknown. */
export function kindsHonouring(key: string, placement: Placement): BalancerKind[] {
  const name = key.startsWith(PREFIX) ? key.slice(PREFIX.length).replace(/\..*/, ".") : "";
  const listed = KINDS_BY_PLACEMENT[placement].map((table) => table.get(name));
  return (["network", "classic"] as const).filter((kind) => listed.includes(kind) || listed.includes("both"));
}

/** The values of the type annotation that select the AWS Load Balancer Controller. */
export const EXTERNAL_TYPES = ["external", "nlb-ip"];

export function hasExternalType(annotations: StringMap): boolean {
  return EXTERNAL_TYPES.includes(annotations[`${PREFIX}type`] ?? "");
}

/** Whether the key marks a Service as written for the AWS Load Balancer Controller. Weir has always read `scheme`. */
export function isLbcOnly(key: string): boolean {
  const needsClass = kindsHonouring(key, "own").length > 0 && kindsHonouring(key, "stock").length === 0;
  return needsClass || key === `${PREFIX}nlb-target-type`;
}

export function isWrittenForLbc(annotations: StringMap): boolean {
  return hasExternalType(annotations) || Object.keys(annotations).some(isLbcOnly);
}

// The spellings of Go's ParseBool, which the stock controller uses.
export const TRUE_VALUES = ["1", "t", "T", "true", "True", "TRUE"];
export const FALSE_VALUES = ["0", "f", "F", "false", "False", "FALSE"];

/** Reads typed values and collects what is wrong with them. A malformed value reads as absent. */
export class AnnotationParser {
  readonly refusals: ServiceProblem[] = [];
  readonly warnings: ServiceProblem[] = [];
  readonly #values: StringMap;

  constructor(values: StringMap) {
    this.#values = values;
  }

  text(name: AnnotationName): string | undefined {
    return this.#values[PREFIX + name]?.trim() || undefined;
  }

  /** The names that go on from `start` with a port. */
  namesAfter(start: "listener-attributes." | "target-group-attributes."): AnnotationName[] {
    const keys = Object.keys(this.#values).filter((key) => key.startsWith(PREFIX + start));
    return keys.map((key) => `${start}${key.slice(PREFIX.length + start.length)}` as const);
  }

  list(name: AnnotationName): string[] {
    const items = this.text(name)?.split(",") ?? [];
    return items.map((item) => item.trim()).filter(Boolean);
  }

  listOf(name: AnnotationName, isValid: (item: string) => boolean, expected: string): string[] {
    const items = this.list(name);
    if (!items.every(isValid)) return this.malformed(name, `a comma-separated list of ${expected}`) ?? [];
    if (new Set(items).size < items.length) return this.malformed(name, "a list with no repeats") ?? [];
    return items;
  }

  /** `a=1,b=,c`. Like the stock controller, it ends a value at a second `=`. */
  pairs(name: AnnotationName): StringMap {
    const pairs = this.list(name).map((item) => item.split("="));
    return Object.fromEntries(pairs.filter(([key]) => key).map(([key, value = ""]) => [key, value]));
  }

  flag(name: AnnotationName, fallback = false): boolean {
    const text = this.text(name);
    if (text === undefined) return fallback;
    if (FALSE_VALUES.includes(text)) return false;
    return TRUE_VALUES.includes(text) || (this.malformed(name, '"true" or "false"') ?? fallback);
  }

  integer(name: AnnotationName, least: number, most: number): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    return this.malformed(name, `a whole number from ${least} to ${most}`);
  }

  oneOf<T extends string>(name: AnnotationName, choices: readonly T[]): T | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    const expected = choices.map((choice) => `"${choice}"`).join(" or ");
    return choices.find((choice) => choice === text) ?? this.malformed(name, expected);
  }

  malformed(name: AnnotationName, expected: string): undefined {
    this.refuse(name, `is ${JSON.stringify(this.text(name))}, which is not valid`, `Set it to ${expected}.`);
    return undefined;
  }

  refuse(name: AnnotationName, what: string, remedy: string): void {
    this.refusals.push(annotationProblem("InvalidAnnotation", name, what, remedy));
  }

  ignore(name: string, why: string, remedy: string): void {
    this.warnings.push(annotationProblem("AnnotationIgnored", name, `has no effect ${why}`, remedy));
  }
}

export function annotationProblem(code: string, name: string, what: string, remedy: string): ServiceProblem {
  const annotation = PREFIX + name;
  return { code, cause: `The annotation ${annotation} ${what}.`, remedy, annotation };
}

export function needsController(annotation: string, needs: string): ServiceProblem {
  return {
    code: "UnsupportedAnnotation",
    cause: `The annotation ${annotation} works only under the AWS Load Balancer Controller: it needs ${needs}.`,
    remedy: "Remove it, or create the Service again with that controller's class, service.k8s.aws/nlb.",
    annotation,
  };
}
