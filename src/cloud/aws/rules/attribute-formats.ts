// The attributes of a Network Load Balancer, its listeners and its target groups, as the API reference lists them.
import type { StringMap } from "../../../model/objects.ts";
import { nearest } from "../../../runtime/nearest.ts";
import { type AnnotationName, type AnnotationParser, FALSE_VALUES, TRUE_VALUES } from "./annotations.ts";

interface AttributeFormat {
  /** The value as AWS shows it, so that it compares equal to a read. Nothing if it is not valid. */
  parse(text: string): string | undefined;
  readonly expected: string;
}

type AttributeFormats = Readonly<Record<string, AttributeFormat>>;

const TEXT: AttributeFormat = { parse: (text) => text, expected: "any text" };
const BOOLEAN: AttributeFormat = {
  parse: (text) => (TRUE_VALUES.includes(text) ? "true" : FALSE_VALUES.includes(text) ? "false" : undefined),
  expected: "true or false",
};
const oneOf = (...choices: string[]): AttributeFormat => ({
  parse: (text) => choices.find((choice) => choice === text),
  expected: choices.join(" or "),
});
const between = (least: number, most: number): AttributeFormat => ({
  parse: (text) => (/^\d+$/.test(text) && +text >= least && +text <= most ? `${+text}` : undefined),
  expected: most === Infinity ? `a whole number from ${least} up` : `a whole number from ${least} to ${most}`,
});
const orOff = ({ parse, expected }: AttributeFormat): AttributeFormat => ({
  parse: (text) => (text === "off" ? text : parse(text)),
  expected: `${expected}, or off`,
});

export const BALANCER_FORMATS: AttributeFormats = {
  "load_balancing.cross_zone.enabled": BOOLEAN,
  "deletion_protection.enabled": BOOLEAN,
  "access_logs.s3.enabled": BOOLEAN,
  "access_logs.s3.bucket": TEXT,
  "access_logs.s3.prefix": TEXT,
  "ipv6.deny_all_igw_traffic": BOOLEAN,
  "zonal_shift.config.enabled": BOOLEAN,
  "dns_record.client_routing_policy": oneOf(
    "availability_zone_affinity",
    "partial_availability_zone_affinity",
    "any_availability_zone",
  ),
  "secondary_ips.auto_assigned.per_subnet": between(0, 7),
};

export const LISTENER_FORMATS: AttributeFormats = { "tcp.idle_timeout.seconds": between(60, 6000) };

export const TARGET_GROUP_FORMATS: AttributeFormats = {
  "preserve_client_ip.enabled": BOOLEAN,
  "proxy_protocol_v2.enabled": BOOLEAN,
  "deregistration_delay.timeout_seconds": between(0, 3600),
  "deregistration_delay.connection_termination.enabled": BOOLEAN,
  "stickiness.enabled": BOOLEAN,
  "stickiness.type": oneOf("source_ip"),
  "load_balancing.cross_zone.enabled": oneOf("true", "false", "use_load_balancer_configuration"),
  "target_group_health.dns_failover.minimum_healthy_targets.count": orOff(between(1, Infinity)),
  "target_group_health.dns_failover.minimum_healthy_targets.percentage": orOff(between(1, 100)),
  "target_group_health.unhealthy_state_routing.minimum_healthy_targets.count": between(1, Infinity),
  "target_group_health.unhealthy_state_routing.minimum_healthy_targets.percentage": orOff(between(1, 100)),
  "target_health_state.unhealthy.connection_termination.enabled": BOOLEAN,
  "target_health_state.unhealthy.draining_interval_seconds": between(0, 360_000),
};

const APPLICATION_ONLY =
  /^(idle_timeout|client_keep_alive|connection_logs|health_check_logs|routing|waf|slow_start|lambda|load_balancing\.algorithm|stickiness\.(app|lb)_cookie)\./;

/** AWS adds attributes often, so a key that is not listed is left to AWS, unless it is plainly a mistake. */
export function readAttributes(
  annotations: AnnotationParser,
  name: AnnotationName,
  formats: AttributeFormats,
): StringMap {
  const refuse = (what: string, remedy: string): [] => {
    annotations.refuse(name, what, remedy);
    return [];
  };
  const entries = annotations.list(name).flatMap((item): [string, string][] => {
    const [, key, text] = /^([^=\s]+)\s*=\s*(\S*|[^=]*)$/.exec(item) ?? [];
    if (key === undefined || text === undefined)
      return refuse(`holds ${JSON.stringify(item)}`, "Write key=value pairs, with commas between them.");
    const format = Object.hasOwn(formats, key) ? formats[key] : undefined;
    if (text === "" && format !== TEXT) return [];
    if (format) {
      const value = format.parse(text);
      if (value !== undefined) return [[key, value]];
      return refuse(`sets ${key} to ${JSON.stringify(text)}`, `Set it to ${format.expected}.`);
    }
    if (APPLICATION_ONLY.test(key))
      return refuse(`sets ${key}, which only an Application Load Balancer has`, "Remove that attribute.");
    const meant = nearest(key, Object.keys(formats));
    return meant ? refuse(`sets ${key}, which is unknown`, `Did you mean ${meant}?`) : [[key, text]];
  });
  return Object.fromEntries(entries);
}
