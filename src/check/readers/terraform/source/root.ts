// Reads the resources of one root module, in one environment.

import { basename } from "node:path";
import type { Unknown } from "../../../known.ts";
import { fixedSize, type Resource, type UnreadPart } from "../../../model.ts";
import { withKey } from "../address.ts";
import type { Position } from "../hcl/position.ts";
import { type HclBlock, literalText } from "../hcl/syntax.ts";
import { isChecked, readBlock } from "../resources.ts";
import type { Configuration } from "./configuration.ts";
import { type BlockInstance, type Evaluation, ModuleInstance } from "./module.ts";
import { isLocalSource, type ModuleCall, moduleCallOf } from "./module-call.ts";
import { usesAzurerm3 } from "./provider-version.ts";
import { sourceBlock } from "./source-block.ts";

export interface RootContents {
  readonly resources: readonly Resource[];
  /** The sources of the modules that are not on disk, and show no sign of holding anything that is checked. */
  readonly skippedModules: readonly string[];
  readonly usesStandIn: boolean;
}

/** What the module calls around a resource leave open. */
interface EnclosingCalls {
  readonly uncertainty: string | undefined;
  /** The innermost module instance that stands for an unknown number of them. */
  readonly repeated: { readonly prefix: string; readonly copies: Unknown } | undefined;
}

/** Signs that a module which cannot be read makes a cluster, a node pool or a load balancer. */
const CLUSTER_OR_BALANCER_SOURCE =
  /(?<![a-z])(aks|eks|[aen]?lb|kubernetes[-_]?cluster|managedcluster|load[-_]?balancer|node[-_]?pool)(?![a-z])/i;
const CLUSTER_ADD_ON = /iam|role|identity|secret|monitor|alert|addon/i;
const CLUSTER_ARGUMENT =
  /(node|agent)_?pools?(_|$)|agents?_(count|max|min|size)|node_count|(kubernetes|k8s|aks)_(cluster_)?version|outbound_ports|^aks_clusters$/;

const SKU_ASSUMED = "it sets no sku, and with no version of azurerm pinned the latest makes it Standard";

/** `uncertainty` is why the root may not be the module that is applied. */
export function readRoot(evaluation: Evaluation, uncertainty: string | undefined): RootContents {
  const resources: Resource[] = [];
  const skippedModules: string[] = [];
  let usesStandIn = evaluation.root.isStandIn;

  const readResource = (module: ModuleInstance, block: HclBlock, enclosing: EnclosingCalls): void => {
    const [type = "", name] = block.labels;
    const hasSku = type === "azurerm_public_ip" || type === "azurerm_lb";
    const isBasicByDefault = hasSku && usesAzurerm3(module, evaluation);
    const defaults = hasSku ? { sku: isBasicByDefault ? "Basic" : "Standard" } : {};
    const isSkuAssumed = isBasicByDefault === undefined && !block.body.attributes.has("sku");
    for (const instance of module.instances(block)) {
      const local = withKey(`${type}.${name}`, instance.key);
      evaluation.evaluator.countSteps(100, block.at);
      const read = readBlock(
        sourceBlock({
          type,
          address: module.prefix + local,
          contents: module.contents(block.body, instance.scope, local),
          at: inRepository(module, block.at, evaluation.unit?.at),
          defaults,
          uncertainty:
            uncertaintyOf(instance) ?? enclosing.uncertainty ?? (isSkuAssumed ? SKU_ASSUMED : undefined),
        }),
      );
      resources.push(...withUnknownCopies(read, instance, enclosing));
    }
  };

  const readCall = (module: ModuleInstance, call: HclBlock, enclosing: EnclosingCalls): void => {
    const called = module.calledBy(call);
    const isWanted = called
      ? isWorthReading(called.configuration)
      : mayHoldResources(moduleCallOf(call)) || passesClusterSetting(module, call);
    if (!called && !isWanted) skippedModules.push(moduleCallOf(call).source);
    if (!isWanted) return;
    const instances = module.instances(call);
    if (!called && instances.length > 0) resources.push(missingModule(module, call));
    for (const instance of instances) {
      const child = module.child(call, instance);
      if (!child) continue;
      usesStandIn ||= child.configuration.isStandIn;
      evaluation.evaluator.countSteps(20, call.at);
      readModule(child, {
        uncertainty: uncertaintyOf(instance) ?? called?.uncertainty ?? enclosing.uncertainty,
        repeated: instance.copies ? { prefix: child.prefix, copies: instance.copies } : enclosing.repeated,
      });
    }
  };

  const readModule = (module: ModuleInstance, enclosing: EnclosingCalls): void => {
    const { configuration } = module;
    for (const block of configuration.blocks("resource").values()) {
      if (isCheckedBlock(block)) readResource(module, block, enclosing);
    }
    for (const call of configuration.blocks("module").values()) readCall(module, call, enclosing);
    resources.push(
      ...configuration.duplicates.filter(isCheckedBlock).map((block) => duplicate(module, block)),
    );
  };

  readModule(new ModuleInstance(evaluation, evaluation.root), { uncertainty, repeated: undefined });
  return { resources, skippedModules, usesStandIn };
}

export function isWorthReading(configuration: Configuration): boolean {
  return (
    configuration.blocks("module").size > 0 ||
    [...configuration.blocks("resource").values()].some(isCheckedBlock)
  );
}

function isCheckedBlock({ type, labels }: HclBlock): boolean {
  return type === "resource" && isChecked(labels[0] ?? "");
}

function uncertaintyOf({ condition }: BlockInstance): string | undefined {
  return condition && `that is unknown, since ${condition.reason}`;
}

export function mayHoldResources({ source, inputs }: ModuleCall): boolean {
  // The last part of the path names the module, unless it is a registry's provider.
  const name = basename(source.replace(/(\/(azurerm|azapi|azure|aws))?(\?.*)?$/, ""));
  return (
    (CLUSTER_OR_BALANCER_SOURCE.test(name) && !CLUSTER_ADD_ON.test(name)) || inputs.some(isClusterSetting)
  );
}

/** As in `compute = { aks_clusters = var.aks_clusters }`. The variables are looked at first, which spares parsing. */
function passesClusterSetting({ configuration }: ModuleInstance, call: HclBlock): boolean {
  if (![...configuration.blocks("variable").keys()].some(isClusterSetting)) return false;
  return [...call.body.attributes.values()].some(({ at, expression }) => {
    const keys = expression.kind === "object" ? expression.entries.map(([key]) => key) : [];
    return keys.some((key) => isClusterSetting(literalText({ at, expression: key }) ?? ""));
  });
}

export function isClusterSetting(name: string): boolean {
  return CLUSTER_ARGUMENT.test(name);
}

function inRepository(module: ModuleInstance, at: Position, unit?: Position): Position {
  if (at.file.role !== "external") return at;
  return module.call ? inRepository(module.call.caller, module.call.block.at, unit) : (unit ?? at);
}

/** Copies of a cluster are each judged alone, but copies of a pool or a scale set add up. */
function withUnknownCopies(
  resources: Resource[],
  instance: BlockInstance,
  { repeated }: EnclosingCalls,
): Resource[] {
  if (resources.some(({ kind }) => kind === "cluster")) return resources;
  const copiesFor = (owners: readonly unknown[]): Unknown | undefined => {
    const isRepeatedToo = owners.every((owner) => repeated && String(owner).startsWith(repeated.prefix));
    return instance.copies ?? (isRepeatedToo ? undefined : repeated?.copies);
  };
  return resources.map((resource) => {
    if (resource.kind === "backend")
      return { ...resource, count: copiesFor(resource.pools) ?? resource.count };
    const copies = resource.kind === "node-pool" && copiesFor([resource.cluster]);
    return copies ? { ...resource, size: fixedSize(copies) } : resource;
  });
}

function unread(
  module: ModuleInstance,
  name: string,
  at: Position,
  text: Pick<UnreadPart, "cause" | "remedy">,
): UnreadPart {
  const { file, line } = inRepository(module, at);
  const address = module.prefix + name;
  const position = { file: file.path, line: () => line };
  return { kind: "unread", name: address, id: address, position, dialect: "terraform", ...text };
}

function missingModule(module: ModuleInstance, call: HclBlock): UnreadPart {
  const { source } = moduleCallOf(call);
  const isLocal = isLocalSource(source) && !source.includes(".terraform/");
  // The source is not quoted, since a URL may hold a token.
  return unread(module, `module.${call.labels[0]}`, call.at, {
    cause: `This module ${isLocal ? "has no .tf files at its source path" : "is not downloaded"}, so what it creates is not checked.`,
    remedy: isLocal
      ? "Correct the path, or check out the submodule that holds it."
      : "Run `terraform get` or `tofu get` in the root module first. It needs no cloud credentials. Or check out the module's repository, and check the two together.",
  });
}

function duplicate(module: ModuleInstance, block: HclBlock): UnreadPart {
  return unread(module, block.labels.join("."), block.at, {
    cause:
      "This resource is declared twice in one module, which Terraform refuses. Only the first is checked.",
    remedy: "Rename or remove one of them.",
  });
}
