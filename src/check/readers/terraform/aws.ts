import type { Field } from "../../input/field.ts";
import { ifKnown, isUnknown } from "../../known.ts";
import type { Resource, ResourceMeta, ResourceRef } from "../../model.ts";
import { settingOf } from "../values.ts";
import { newValue, optionalLink, type ResourceBlock } from "./block.ts";

export function readAwsSubnet(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const zoneName = ifKnown(values.get("availability_zone").lowerText());
  const zoneId = ifKnown(values.get("availability_zone_id").lowerText());
  const vpc = optionalLink(block, values.get("vpc_id"), "aws_vpc");
  return [{ ...meta, kind: "aws-subnet", zoneName, zoneId, vpc, cidr: values.get("cidr_block").text() }];
}

export function readAwsBalancer(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const list = values.get("subnets");
  const mappings = block.optional(values.get("subnet_mapping"));
  // The provider fills in each of the two from the other, so one is enough.
  const listed = block.links(block.optional(list), "aws_subnet");
  const subnets = listed.length > 0 ? listed : mappings.items().map((mapping) => mapped(block, mapping));
  const before = block.before?.get("subnets") ?? list;
  const existing = new Set(before.items().map(({ value }) => value));
  return [
    {
      ...meta,
      kind: "aws-load-balancer",
      subnets,
      subnetsPosition: listed.length > 0 ? list : mappings,
      isInferred: listed.length > 0 && isUnknown(list.value),
      accepted: block.exists && subnets.every((subnet) => existing.has(subnet)),
      type:
        block.type === "aws_elb"
          ? "classic"
          : (values.get("load_balancer_type").lowerText() ?? "application"),
      isInternal: block.optional(values.get("internal")).flag() ?? false,
      awsName: settingOf(values.get("name"), values.get("name").text()),
      hasElasticIps: mappings
        .items()
        .some((mapping) => typeof mapping.get("allocation_id").text() === "string"),
    },
  ];
}

function mapped(block: ResourceBlock, mapping: Field): ResourceRef {
  return block.link(mapping.get("subnet_id"), "aws_subnet");
}

export function readAwsListener(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  const protocol = block.optional(values.get("protocol"));
  const certificate = values.get("certificate_arn");
  return [
    {
      ...meta,
      kind: "aws-listener",
      balancer: block.link(values.get("load_balancer_arn"), "aws_lb"),
      port: values.get("port").count(),
      protocol: settingOf(protocol, protocol.lowerText()),
      // Modules default a certificate's variable to empty text, for whoever applies them to set.
      hasCertificate: certificate.text() !== undefined || certificate.value === "",
    },
  ];
}

export function readAwsSecurityGroup(block: ResourceBlock): Resource[] {
  const { meta } = block;
  const rules = newValue(block, "ingress").items();
  return rules.map((rule) =>
    ingressRule(rule, { ...meta, id: `${meta.id}/${rule.key}`, position: rule }, meta.id),
  );
}

/** aws_security_group_rule, which may be for either direction, and aws_vpc_security_group_ingress_rule. */
export function readAwsSecurityGroupRule(block: ResourceBlock): Resource[] {
  const { values, meta } = block;
  if ((values.get("type").lowerText() ?? "ingress") !== "ingress") return [];
  return [ingressRule(values, meta, block.link(values.get("security_group_id"), "aws_security_group"))];
}

function ingressRule(rule: Field, meta: ResourceMeta, group: ResourceRef): Resource {
  const count = (...keys: string[]): number =>
    keys.flatMap((key) => rule.get(key).value).filter((source) => source && !isUnknown(source)).length;
  const groups = count("security_groups", "self", "source_security_group_id", "referenced_security_group_id");
  return {
    ...meta,
    kind: "aws-ingress-rule",
    group,
    ipv4Sources: groups + count("cidr_blocks", "cidr_ipv4"),
    ipv6Sources: groups + count("ipv6_cidr_blocks", "cidr_ipv6"),
  };
}
