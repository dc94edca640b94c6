import assert from "node:assert/strict";
import type { ModifyTargetGroupInput, ProtocolEnum } from "@aws-sdk/client-elastic-load-balancing-v2";
import { ignoreNotFound } from "../client/call-error.ts";
import { toPairs } from "../client/wire.ts";
import type { NetworkListener } from "../observed/resources.ts";
import { newTargetGroup, type OnBalancer } from "../plan/writes.ts";
import { defaultTimeoutSeconds, type HealthCheck } from "../rules/health-check.ts";
import { networkOf, targetGroupOf, type WriteContext, type WriteKinds } from "./context.ts";
import { describeCheck, describeEntries, describeListener } from "./describe.ts";

/** With an interval beyond this, a timeout that the Service does not name is left alone. */
const LONGEST_DEFAULT_TIMEOUT_SECONDS = 10;

export const NETWORK_WRITES = {
  putNetworkListener: {
    action: "update",
    changes: ({ listener, targetType }) => [describeListener(listener, targetType)],
    async apply(write, context) {
      const { port, protocol, certificate, tlsPolicy, alpnPolicy } = write.listener;
      const balancer = networkOf(context, write);
      const targetGroupId = targetGroupOf(context, write).id;
      const old = balancer.listeners.find((listener) => listener.port === port);
      const settings = {
        Port: port,
        Protocol: protocol as ProtocolEnum,
        Certificates: certificate === undefined ? undefined : [{ CertificateArn: certificate }],
        SslPolicy: tlsPolicy,
        AlpnPolicy: alpnPolicy && alpnPolicy !== (old?.alpnPolicy ?? "None") ? [alpnPolicy] : undefined,
        DefaultActions: [{ Type: "forward" as const, TargetGroupArn: targetGroupId }],
      };
      const { Listeners: [made] = [] } = old
        ? await context.call("elbv2", "ModifyListener", { ListenerArn: old.id, ...settings })
        : await context.call("elbv2", "CreateListener", {
            LoadBalancerArn: balancer.id,
            Tags: toPairs(write.tags),
            ...settings,
          });
      const id = old?.id ?? made?.ListenerArn ?? "";
      const others = balancer.listeners.filter((listener) => listener !== old);
      const kept = old?.protocol === protocol ? old : { moreCertificates: [], attributes: {} };
      balancer.listeners = [
        ...others,
        { ...kept, id, port, protocol, certificate, tlsPolicy, alpnPolicy, targetGroupId },
      ];
      if (!old) context.onCreated(id);
    },
  },

  setListenerAttributes: {
    action: "update",
    changes: ({ port, attributes }) => describeEntries(`~ listener ${port} attribute`, attributes),
    apply: (write, context) =>
      changeListener(context, write, async ({ id: ListenerArn, attributes }) => {
        await context.call("elbv2", "ModifyListenerAttributes", {
          ListenerArn,
          Attributes: toPairs(write.attributes),
        });
        return { attributes: { ...attributes, ...write.attributes } };
      }),
  },

  // AWS takes one certificate a call.
  addCertificate: {
    action: "update",
    changes: ({ port, certificate }) => [`+ listener ${port} certificate ${certificate}`],
    apply: (write, context) =>
      changeListener(context, write, async ({ id: ListenerArn, moreCertificates = [] }) => {
        const Certificates = [{ CertificateArn: write.certificate }];
        await context.call("elbv2", "AddListenerCertificates", { ListenerArn, Certificates });
        return { moreCertificates: [...moreCertificates, write.certificate] };
      }),
  },

  removeCertificate: {
    action: "update",
    changes: ({ port, certificate }) => [`- listener ${port} certificate ${certificate}`],
    apply: (write, context) =>
      changeListener(context, write, async ({ id: ListenerArn, moreCertificates = [] }) => {
        const Certificates = [{ CertificateArn: write.certificate }];
        await context.call("elbv2", "RemoveListenerCertificates", { ListenerArn, Certificates });
        return { moreCertificates: moreCertificates.filter((arn) => arn !== write.certificate) };
      }),
  },

  createTargetGroup: {
    action: "create",
    changes: ({ protocol, port, targetType, check, tags }) => [
      targetType === "ip" ? `+ ${protocol} to pods` : `+ ${protocol} ${port}`,
      `+ ${describeCheck(check)}`,
      ...describeEntries("+ tag", tags),
    ],
    async apply(write, { call, owned, onCreated }) {
      const { TargetGroups: [made] = [] } = await call("elbv2", "CreateTargetGroup", {
        Name: write.targetGroup,
        Protocol: write.protocol as ProtocolEnum,
        Port: write.port,
        VpcId: write.vpcId,
        IpAddressType: write.family === "IPv6" ? "ipv6" : undefined,
        TargetType: write.targetType,
        ...sdkCheck(write.check),
        Tags: toPairs(write.tags),
      });
      const id = made?.TargetGroupArn ?? "";
      owned.targetGroups = [...owned.targetGroups, newTargetGroup(write, id)];
      onCreated(id);
    },
  },

  tagTargetGroup: {
    action: "update",
    changes: ({ tags }) => describeEntries("+ tag", tags),
    async apply(write, context) {
      const group = targetGroupOf(context, write);
      await context.call("elbv2", "AddTags", { ResourceArns: [group.id], Tags: toPairs(write.tags) });
      group.tags = { ...group.tags, ...write.tags };
    },
  },

  setTargetCheck: {
    action: "update",
    changes: ({ check }) => [`~ ${describeCheck(check)}`],
    async apply(write, context) {
      const group = targetGroupOf(context, write);
      await context.call("elbv2", "ModifyTargetGroup", {
        TargetGroupArn: group.id,
        ...sdkCheck(write.check),
      });
      group.check = write.check;
    },
  },

  setTargetAttributes: {
    action: "update",
    changes: ({ attributes }) => describeEntries("~ attribute", attributes),
    async apply(write, context) {
      const group = targetGroupOf(context, write);
      const Attributes = toPairs(write.attributes);
      await context.call("elbv2", "ModifyTargetGroupAttributes", { TargetGroupArn: group.id, Attributes });
      group.attributes = { ...group.attributes, ...write.attributes };
    },
  },

  deleteTargetGroup: {
    action: "delete",
    changes: () => [],
    async apply(write, context) {
      const group = targetGroupOf(context, write);
      await context.call("elbv2", "DeleteTargetGroup", { TargetGroupArn: group.id }).catch(ignoreNotFound);
      context.cache.recordDeleted(group.id);
      context.owned.targetGroups = context.owned.targetGroups.filter((other) => other !== group);
    },
  },
} satisfies Partial<WriteKinds>;

/** `send` makes the call, and returns what it changed. */
async function changeListener(
  context: WriteContext,
  write: OnBalancer & { readonly port: number },
  send: (listener: NetworkListener) => Promise<Partial<NetworkListener>>,
): Promise<void> {
  const balancer = networkOf(context, write);
  const listener = balancer.listeners.find(({ port }) => port === write.port);
  assert(listener, `the plan names a listener that is not there: ${write.port}`);
  const changed = { ...listener, ...(await send(listener)) };
  balancer.listeners = balancer.listeners.map((one) => (one === listener ? changed : one));
}

function sdkCheck(check: HealthCheck): Omit<ModifyTargetGroupInput, "TargetGroupArn"> {
  return {
    HealthCheckProtocol: check.protocol as ProtocolEnum,
    HealthCheckPort: String(check.port),
    HealthCheckPath: check.path || undefined,
    HealthCheckIntervalSeconds: check.intervalSeconds,
    HealthCheckTimeoutSeconds: check.timeoutSeconds ?? fittingTimeout(check),
    Matcher: check.successCodes === undefined ? undefined : { HttpCode: check.successCodes },
    HealthyThresholdCount: check.healthyThreshold,
    UnhealthyThresholdCount: check.unhealthyThreshold,
  };
}

function fittingTimeout(check: HealthCheck): number | undefined {
  return check.intervalSeconds > LONGEST_DEFAULT_TIMEOUT_SECONDS ? undefined : defaultTimeoutSeconds(check);
}
