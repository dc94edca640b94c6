import type { Failure } from "../../../model/failure.ts";
import { type BatchCall, sendSkippingBadIds } from "../client/batches.ts";
import { inChunks } from "../client/wire.ts";
import type { ClassicBalancer, TargetGroup } from "../observed/resources.ts";
import type { OnTargets } from "../plan/writes.ts";
import { classicOf, targetGroupOf, type WriteContext, type WriteKinds } from "./context.ts";

type TargetHolder = TargetGroup | ClassicBalancer;

/** AWS documents no cap. This is what its own controller sends. */
export const MAX_TARGETS_PER_CALL = 200;
const MAX_TARGETS_SHOWN = 5;
const BAD_INSTANCE_CODES = ["InvalidTarget", "InvalidInstance", "InvalidInstanceID.NotFound"];

export const TARGET_WRITES = {
  register: {
    action: "update",
    changes: ({ instanceIds }) => [`+ instances ${describeSome(instanceIds)}`],
    async apply(write, context) {
      const { call, cache } = context;
      const pool = poolOf(context, write);
      const send = async (ids: string[]): Promise<void> => {
        if ("kind" in pool) await call("elb", "RegisterInstancesWithLoadBalancer", classicInput(pool, ids));
        else await call("elbv2", "RegisterTargets", networkInput(pool, ids));
        pool.instanceIds = new Set([...pool.instanceIds, ...ids]);
      };
      // Another pass may have met a bad instance since the plan was made.
      const trusted = write.instanceIds.filter((id) => cache.instances.instance(id));
      await sendInstances(trusted, send, (id) => cache.instances.markRefused(id));
    },
  },

  deregister: {
    action: "update",
    changes: ({ instanceIds }) => [`- instances ${describeSome(instanceIds)}`],
    async apply(write, context) {
      const { call } = context;
      const pool = poolOf(context, write);
      // The instances that were to take their place were all refused.
      if (pool.instanceIds.size <= write.instanceIds.length) return;
      const drop = (ids: string[]): void => {
        pool.instanceIds = new Set([...pool.instanceIds].filter((id) => !ids.includes(id)));
      };
      const send = async (ids: string[]): Promise<void> => {
        if ("kind" in pool) await call("elb", "DeregisterInstancesFromLoadBalancer", classicInput(pool, ids));
        else await call("elbv2", "DeregisterTargets", networkInput(pool, ids));
        drop(ids);
      };
      await sendInstances(write.instanceIds, send, (id) => drop([id]));
    },
  },
} satisfies Partial<WriteKinds>;

async function sendInstances(
  ids: readonly string[],
  send: BatchCall["send"],
  onBadId: BatchCall["onBadId"],
): Promise<void> {
  const isCausedByAnId = ({ code }: Failure): boolean => BAD_INSTANCE_CODES.includes(code);
  for (const chunk of inChunks(ids, MAX_TARGETS_PER_CALL)) {
    await sendSkippingBadIds(chunk, { send, isCausedByAnId, errorNamesBadIds: true, onBadId });
  }
}

function poolOf(context: WriteContext, write: OnTargets): TargetHolder {
  return "targetGroup" in write ? targetGroupOf(context, write) : classicOf(context, write);
}

function classicInput(
  { name }: ClassicBalancer,
  ids: string[],
): { LoadBalancerName: string; Instances: { InstanceId: string }[] } {
  return { LoadBalancerName: name, Instances: ids.map((InstanceId) => ({ InstanceId })) };
}

function networkInput(
  { id, port }: TargetGroup,
  ids: string[],
): { TargetGroupArn: string; Targets: { Id: string; Port: number }[] } {
  return { TargetGroupArn: id, Targets: ids.map((Id) => ({ Id, Port: port })) };
}

export function describeSome(ids: readonly string[]): string {
  const more = ids.length - MAX_TARGETS_SHOWN;
  return `${ids.slice(0, MAX_TARGETS_SHOWN).join(", ")}${more > 0 ? ` and ${more} more` : ""}`;
}
