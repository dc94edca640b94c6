import { z } from "zod";
import { configDocument, quotasIn } from "../../../controller/config-file.ts";
import type { Quotas } from "../../../model/size-limit.ts";
import type { FileLocation } from "../../../runtime/input-error.ts";
import { readTextFile } from "../../../runtime/text-file.ts";
import { validate } from "../../../runtime/validate.ts";
import type { YamlDocument } from "../../../runtime/yaml-file.ts";
import { DEFAULT_SURGE, parseSurge, type Surge } from "../../../snat/surge.ts";
import { addressKind } from "../rules/resource-id.ts";
import { AZURE_SIZE_LIMITS, type AzureSizeLimitName } from "../rules/size-limits.ts";
import { findContradiction, MAX_FRONTENDS, type OutboundRuleConfig } from "./outbound-rule.ts";

const whole = (least: number, most: number, error: string): z.ZodInt =>
  z.int({ error }).min(least, { error }).max(most, { error });

const text = (pattern: RegExp, error: string): z.ZodString => z.string({ error }).regex(pattern, { error });

const surge = z.unknown().transform((value, context): Surge => {
  const parsed = typeof value === "string" || typeof value === "number" ? parseSurge(value) : undefined;
  if (!parsed) context.addIssue("expected a count of nodes, or a percentage up to 100%");
  return parsed ?? z.NEVER;
});

const addressId = z.string().refine((id) => addressKind(id) !== undefined, {
  error: "expected the whole resource id of a public IP or a public IP prefix, from /subscriptions/ on",
});

const IPS = `expected auto, a count from 1 to ${MAX_FRONTENDS}, or a list of public IP and prefix ids`;
const SCALE_SETS = 'expected a list of scale set names, or ["*"] for all';

const rule = z.strictObject({
  name: text(/^[a-z\d]([a-z\d-]{0,38}[a-z\d])?$/i, "expected up to 40 letters, digits and inner hyphens"),
  adopt: text(/^\w[\w.-]*$/, "expected the name of an outbound rule, not its id").optional(),
  scaleSets: z
    .array(text(/^[\w.*-]+$/, "expected a scale set's name, not its id"), { error: SCALE_SETS })
    .min(1, { error: SCALE_SETS })
    .optional(),
  maxNodes: whole(1, 100_000, "expected a whole number of nodes, from 1 to 100000").optional(),
  surge: surge.optional(),
  portsPerNode: z
    .union([z.literal("auto"), z.int()], { error: "expected auto or a whole number" })
    .optional(),
  ips: z
    .union([z.literal("auto"), whole(1, MAX_FRONTENDS, IPS), z.array(addressId).min(1, { error: IPS })], {
      error: IPS,
    })
    .optional(),
  allowReduction: z.boolean({ error: "expected true or false" }).default(false),
  idleTimeoutMinutes: whole(4, 120, "expected whole minutes, from 4 to 120").optional(),
});

const schema = z.strictObject(
  {
    outbound: z.array(rule, { error: "expected a list of rules, each starting with `- name:`" }).nullish(),
    quotas: z.unknown().optional(),
  },
  { error: "expected a mapping with the key `outbound` or `quotas`" },
);

const KNOWN_KEYS = [...Object.keys(schema.shape), ...Object.keys(rule.shape)];

export interface AzureConfigFile {
  /** With none, Weir manages no outbound rule. */
  readonly outboundRules: readonly OutboundRuleConfig[];
  readonly quotas?: Quotas<AzureSizeLimitName>;
}

export async function readAzureConfigFile(file: string | undefined): Promise<AzureConfigFile> {
  const document = file === undefined ? undefined : configDocument(await readTextFile(file), file);
  return { outboundRules: rulesIn(document), quotas: document && quotasIn(document, AZURE_SIZE_LIMITS) };
}

export function parseOutboundConfig(source: string, file: string): OutboundRuleConfig[] {
  return rulesIn(configDocument(source, file));
}

function rulesIn(document: YamlDocument | undefined): OutboundRuleConfig[] {
  if (!document) return [];
  const { file } = document;
  const { outbound } = validate(schema, document, "docs/outbound.md lists the settings.", KNOWN_KEYS);
  const rules = (outbound ?? []).map(
    (entry, index): OutboundRuleConfig => ({
      ...entry,
      scaleSets: entry.scaleSets ?? (entry.adopt ? [] : ["*"]),
      surge: entry.surge ?? DEFAULT_SURGE,
      placeOf: (key): FileLocation => ({ file, line: document.lineOf(["outbound", index, key]) }),
    }),
  );
  const contradiction = findContradiction(rules);
  if (contradiction) throw contradiction;
  return rules;
}
