import { AWS_SIZE_LIMITS, type AwsSizeLimitName } from "../../cloud/aws/rules/size-limits.ts";
import { InputError } from "../../runtime/input-error.ts";
import type { Severity } from "../finding.ts";
import type { RuleOptions } from "./options.ts";

type Quotas = NonNullable<RuleOptions["quota"]>;

/** The quotas that some rule counts against. */
const CHECKED: readonly AwsSizeLimitName[] = [
  "rulesPerSecurityGroup",
  "securityGroupsPerInterface",
  "networkLoadBalancersPerRegion",
  "classicLoadBalancersPerRegion",
  "listenersPerClassicLoadBalancer",
  "listenersPerApplicationLoadBalancer",
  "targetsPerNetworkLoadBalancer",
  "targetsPerZone",
  "targetsPerTargetGroup",
  "instancesPerClassicLoadBalancer",
];

export function validateQuotas(quotas: Quotas): void {
  for (const [name, value] of Object.entries(quotas)) {
    if (!CHECKED.some((known) => known === name)) {
      throw new InputError(`There is no quota ${name}.`, `Give one of ${CHECKED.join(", ")}.`);
    }
    if (!Number.isSafeInteger(value) || value < 1) {
      throw new InputError(`The quota ${name} is not a count.`, "Give a whole number above 0.");
    }
  }
}

export interface ExceededQuota {
  readonly severity: Severity;
  /** A clause such as "AWS's default quota is 60 inbound rules in a security group". */
  readonly limit: string;
  /** How to lift the limit, if it can be lifted that far. */
  readonly raise: string | undefined;
}

export function awsLimit(name: AwsSizeLimitName, quotas: Quotas = {}): number {
  return quotas[name] ?? AWS_SIZE_LIMITS[name].max;
}

/** Passing a default quota is only a warning, since the account may have had it raised. */
export function awsExcess(
  name: AwsSizeLimitName,
  count: number,
  quotas: Quotas = {},
): ExceededQuota | undefined {
  const { max, unit, adjustable, adjustableTo = Number.POSITIVE_INFINITY } = AWS_SIZE_LIMITS[name];
  const given = quotas[name];
  if (count <= awsLimit(name, quotas)) return undefined;
  if (!adjustable || count > adjustableTo) {
    return {
      severity: "error",
      limit: `AWS allows ${adjustable ? adjustableTo : max} ${unit}`,
      raise: undefined,
    };
  }
  return {
    severity: given ? "error" : "warning",
    limit: given ? `the quota is ${given} ${unit}` : `AWS's default quota is ${max} ${unit}`,
    raise: `Or have the quota raised, and pass --quota ${name}=N.`,
  };
}
