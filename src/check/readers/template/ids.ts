import { Placeholder } from "../../known.ts";
import type { Expansion } from "./expansion.ts";
import { joined, symbolicText, type TemplateFunction } from "./functions.ts";

/** Where a template is deployed to. Unless a nested deployment names them, both are placeholders. */
export interface DeploymentScope {
  readonly subscription: unknown;
  readonly resourceGroup: unknown;
}

const atDeployment = (name: string): Placeholder =>
  new Placeholder(`{${name}}`, `the ${name} is chosen at deployment`);

export const ANY_TARGET: DeploymentScope = {
  subscription: atDeployment("subscription"),
  resourceGroup: atDeployment("resourceGroup"),
};

/** `names` has one for each level of the type, but any of them may hold several, joined by slashes. */
export function idUnder(
  scope: unknown,
  type: string,
  names: readonly unknown[],
  expansion: Expansion,
): string | Placeholder {
  const [namespace, ...levels] = type.split("/").filter(Boolean);
  const parts = symbolicText(
    joined(
      names.flatMap((name) => [name, "/"]),
      expansion,
    ),
  )
    .split("/")
    .filter(Boolean);
  const path = parts.map((part, at) => (levels[at] ? `/${levels[at]}/${part}` : `/${part}`)).join("");
  const unknown = expansion.firstUnknown(names);
  const spelt = unknown ? new Placeholder(path, unknown.reason, unknown.remedy) : path;
  return joined([scope, "/providers/", namespace, spelt], expansion);
}

export function groupId(
  { subscription, resourceGroup }: DeploymentScope,
  expansion: Expansion,
): string | Placeholder {
  return joined(["/subscriptions/", subscription, "/resourceGroups/", resourceGroup], expansion);
}

export function targetFunctions(target: DeploymentScope): Record<string, TemplateFunction> {
  const withType = (
    args: readonly unknown[],
    scopeOf: (before: readonly unknown[]) => unknown,
    expansion: Expansion,
  ): unknown => {
    const at = args.findIndex((arg) => typeof arg === "string" && /^\/?[\w.]+\.\w+\//.test(arg));
    return at < 0
      ? undefined
      : idUnder(scopeOf(args.slice(0, at)), args[at] as string, args.slice(at + 1), expansion);
  };
  const subscriptionId = (id: unknown, expansion: Expansion): unknown =>
    joined(["/subscriptions/", id], expansion);
  return {
    resourcegroup: (_, expansion) => ({
      id: groupId(target, expansion),
      name: target.resourceGroup,
      location: atDeployment("location"),
    }),
    subscription: (_, expansion) => ({
      id: subscriptionId(target.subscription, expansion),
      subscriptionId: target.subscription,
    }),
    resourceid: (args, expansion) => {
      const scopeOf = (before: readonly unknown[]): unknown => {
        const subscription = before.at(-2) ?? target.subscription;
        return groupId({ subscription, resourceGroup: before.at(-1) ?? target.resourceGroup }, expansion);
      };
      return withType(args, scopeOf, expansion);
    },
    subscriptionresourceid: (args, expansion) =>
      withType(args, ([id]) => subscriptionId(id ?? target.subscription, expansion), expansion),
    extensionresourceid: ([scope, type, ...names], expansion) =>
      typeof type === "string" ? idUnder(scope, type, names, expansion) : undefined,
  };
}
