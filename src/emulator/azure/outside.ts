import type { Operations } from "./arm/operations.ts";
import { idOf } from "./cluster/layout.ts";
import { ensureGroup } from "./cluster/network.ts";
import { buildGroup, isScaleSet, networkTemplate, resizeOrdinaryGroup } from "./cluster/node-groups.ts";
import type { NodeGroup } from "./options.ts";
import { checkAncestors, type Target, targetOf } from "./routes.ts";
import { type ArmError, armErrorOf } from "./state/arm-error.ts";
import { type Cloud, LOCATION, type OutboundLoad } from "./state/cloud.ts";
import { groupOf, keyOf } from "./state/ids.ts";
import { type ArmResource, applyNow, type ValidatedWrite } from "./state/route.ts";

/** Detached from the emulator's state, and with no undefined field, as if it had come over the wire. */
export function copyOf<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value));
}

/**
 * Another party in the subscription: an autoscaler, Terraform, a person. Its writes meet the same rules and
 * throw an ArmError if refused, but are done at once, wait for no lock, and are neither counted nor throttled.
 */
export class Outside {
  readonly #cloud: Cloud;
  readonly #groups: Map<string, NodeGroup>;
  readonly #operations: Operations;

  constructor(cloud: Cloud, groups: Map<string, NodeGroup>, operations: Operations) {
    this.#cloud = cloud;
    this.#operations = operations;
    this.#groups = groups;
  }

  get(id: string): ArmResource | undefined {
    const view = resourceAt(id).route.find(this.#cloud, id);
    return view && copyOf(view.render());
  }

  /** Makes the resource group if need be, and fills in the location. */
  put(id: string, body: object): ArmResource {
    const target = resourceAt(id);
    ensureGroup(this.#cloud, groupOf(target.id));
    checkAncestors(this.#cloud, target);
    this.#operations.cancelChildWrite(target.id);
    this.#apply(() => target.route.put?.(this.#cloud, target.id, { location: LOCATION, ...copyOf(body) }));
    return this.get(id) as ArmResource;
  }

  delete(id: string): void {
    const { route } = resourceAt(id);
    if (route.find(this.#cloud, id)) this.#apply(() => route.delete?.(this.#cloud, id));
  }

  addNodeGroup(group: NodeGroup): void {
    this.#groups.set(group.name, group);
    this.#withNotification(() => buildGroup(this.#cloud, group));
  }

  /** Gives Azure's error if scaling failed. `pastCeiling` skips the SNAT port check, so that a test can start there. */
  scale(name: string, size: number, { pastCeiling = false } = {}): ArmError | undefined {
    const group = this.#group(name);
    this.#cloud.enforcesPorts = !pastCeiling;
    const refusal = armErrorOf(() => {
      if (isScaleSet(group)) this.put(idOf("virtualMachineScaleSets", name), { sku: { capacity: size } });
      else this.#withNotification(() => resizeOrdinaryGroup(this.#cloud, group, size));
    });
    this.#cloud.enforcesPorts = true;
    return refusal;
  }

  /** Sets the outbound traffic, past and future, from which a load balancer's or NAT gateway's metrics follow. */
  setOutboundLoad(id: string, load: OutboundLoad): void {
    this.#cloud.outboundLoads.set(keyOf(id), load);
  }

  /** Changes the model only. What reaches the instances depends on the upgrade policy. */
  changeImage(name: string, version: string): void {
    this.#changeModel(name, { storageProfile: { imageReference: { version } } });
  }

  /** A new version of the image. No model changes, so no instance is shown as behind (Azure/azure-cli#28008). */
  publishImage(version: string): void {
    this.#cloud.latestImage = version;
  }

  /** Puts the model's network back as it was deployed, in no pool. */
  reapplyTemplate(name: string): void {
    this.#changeModel(name, { networkProfile: networkTemplate(this.#cloud.settings, this.#group(name)) });
  }

  #changeModel(name: string, virtualMachineProfile: object): void {
    this.put(idOf("virtualMachineScaleSets", name), { properties: { virtualMachineProfile } });
  }

  #group(name: string): NodeGroup {
    const group = this.#groups.get(name);
    if (!group)
      throw new Error(`No node group is named ${name}; there are ${[...this.#groups.keys()].join(", ")}.`);
    return group;
  }

  #apply(plan: () => ValidatedWrite | undefined): void {
    const change = plan();
    if (!change) throw new Error("This type of resource is read-only.");
    this.#withNotification(() => applyNow(change));
  }

  #withNotification(work: () => void): void {
    try {
      work();
    } finally {
      this.#cloud.notifyChange();
    }
  }
}

function resourceAt(id: string): Target {
  const target = targetOf(id);
  if (target?.form !== "resource")
    throw new Error(`${id} is not the id of a resource that the emulator knows.`);
  return target;
}
