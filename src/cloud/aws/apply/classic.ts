import type * as sdk from "@aws-sdk/client-elastic-load-balancing";
import type { StringMap } from "../../../model/objects.ts";
import { AwsCallError } from "../client/call-error.ts";
import type { Call } from "../client/client.ts";
import type { ClassicListener } from "../observed/resources.ts";
import type { Listener } from "../rules/listeners.ts";
import { classicOf, type WriteKinds } from "./context.ts";
import { describeCheck, describeListener } from "./describe.ts";

export const CLASSIC_WRITES = {
  putClassicListener: {
    action: "update",
    changes: ({ listener }) => [describeListener(listener)],
    async apply(write, context) {
      const { name: LoadBalancerName, listener } = write;
      const { call } = context;
      const balancer = classicOf(context, write);
      const old = balancer.listeners.find(({ port }) => port === listener.port);
      if (old)
        await call("elb", "DeleteLoadBalancerListeners", { LoadBalancerName, LoadBalancerPorts: [old.port] });
      balancer.listeners = balancer.listeners.filter((other) => other !== old);
      try {
        await call("elb", "CreateLoadBalancerListeners", {
          LoadBalancerName,
          Listeners: [sdkListener(listener)],
        });
      } catch (error) {
        // A Classic listener's protocols and node port cannot be changed in place, so a refused change is undone.
        const isRefused = error instanceof AwsCallError && error.failure.class === "permanent";
        if (old && isRefused) await restore(call, LoadBalancerName, old);
        throw error;
      }
      balancer.listeners = [...balancer.listeners, { ...listener, policies: [] }];
    },
  },

  setClassicCertificate: {
    action: "update",
    changes: ({ listener }) => [describeListener(listener)],
    async apply(write, context) {
      const { port, certificate } = write.listener;
      await context.call("elb", "SetLoadBalancerListenerSSLCertificate", {
        LoadBalancerName: write.name,
        LoadBalancerPort: port,
        SSLCertificateId: certificate,
      });
      const balancer = classicOf(context, write);
      balancer.listeners = balancer.listeners.map((one) =>
        one.port === port ? { ...one, certificate } : one,
      );
    },
  },

  setClassicCheck: {
    action: "update",
    changes: ({ check }) => [`~ ${describeCheck(check)}`],
    async apply(write, context) {
      const { check } = write;
      await context.call("elb", "ConfigureHealthCheck", {
        LoadBalancerName: write.name,
        HealthCheck: {
          Target: `${check.protocol}:${check.port}${check.path}`,
          Interval: check.intervalSeconds,
          Timeout: check.timeoutSeconds,
          HealthyThreshold: check.healthyThreshold,
          UnhealthyThreshold: check.unhealthyThreshold,
        },
      });
      classicOf(context, write).check = check;
    },
  },

  createPolicy: {
    action: "update",
    changes: ({ policy }) => [`+ policy ${policy}`],
    async apply(write, context) {
      const { policy, tlsPolicy } = write;
      const [PolicyTypeName, AttributeName, AttributeValue] =
        tlsPolicy === undefined
          ? ["ProxyProtocolPolicyType", "ProxyProtocol", "true"]
          : ["SSLNegotiationPolicyType", "Reference-Security-Policy", tlsPolicy];
      await context.call("elb", "CreateLoadBalancerPolicy", {
        LoadBalancerName: write.name,
        PolicyName: policy,
        PolicyTypeName,
        PolicyAttributes: [{ AttributeName, AttributeValue }],
      });
      const balancer = classicOf(context, write);
      balancer.policies = [...balancer.policies, policy];
    },
  },

  setListenerPolicies: {
    action: "update",
    changes: ({ port, policies }) => [`~ policies of listener ${port}: ${policies.join(", ")}`],
    async apply(write, context) {
      const { port, policies } = write;
      await setListenerPolicies(context.call, write.name, port, policies);
      const balancer = classicOf(context, write);
      balancer.listeners = balancer.listeners.map((one) => (one.port === port ? { ...one, policies } : one));
    },
  },

  setBackendPolicies: {
    action: "update",
    changes: ({ backendPort, policies }) => [
      `~ policies of node port ${backendPort}: ${policies.join(", ") || "none"}`,
    ],
    async apply(write, context) {
      await context.call("elb", "SetLoadBalancerPoliciesForBackendServer", {
        LoadBalancerName: write.name,
        InstancePort: write.backendPort,
        PolicyNames: [...write.policies],
      });
      const balancer = classicOf(context, write);
      balancer.backendPolicies = new Map([...balancer.backendPolicies, [write.backendPort, write.policies]]);
    },
  },
} satisfies Partial<WriteKinds>;

export function sdkListener({
  protocol,
  port,
  backendProtocol,
  backendPort,
  certificate,
}: Listener): sdk.Listener {
  return {
    Protocol: protocol,
    LoadBalancerPort: port,
    InstanceProtocol: backendProtocol,
    InstancePort: backendPort,
    SSLCertificateId: certificate,
  };
}

export function classicAttributes(attributes: StringMap): sdk.LoadBalancerAttributes {
  const flag = (key: string): boolean => attributes[key] === "true";
  const number = (key: string): number | undefined => Number(attributes[key]) || undefined;
  const logs = {
    S3BucketName: attributes["AccessLog.S3BucketName"],
    S3BucketPrefix: attributes["AccessLog.S3BucketPrefix"],
    EmitInterval: number("AccessLog.EmitInterval"),
  };
  return {
    CrossZoneLoadBalancing: { Enabled: flag("CrossZoneLoadBalancing.Enabled") },
    AccessLog: flag("AccessLog.Enabled") ? { Enabled: true, ...logs } : { Enabled: false },
    ConnectionDraining: {
      Enabled: flag("ConnectionDraining.Enabled"),
      Timeout: number("ConnectionDraining.Timeout"),
    },
    ConnectionSettings: { IdleTimeout: number("ConnectionSettings.IdleTimeout") },
  };
}

async function restore(call: Call, LoadBalancerName: string, old: ClassicListener): Promise<void> {
  await call("elb", "CreateLoadBalancerListeners", { LoadBalancerName, Listeners: [sdkListener(old)] });
  if (old.policies.length > 0) await setListenerPolicies(call, LoadBalancerName, old.port, old.policies);
}

async function setListenerPolicies(
  call: Call,
  name: string,
  port: number,
  policies: readonly string[],
): Promise<void> {
  const input = { LoadBalancerName: name, LoadBalancerPort: port, PolicyNames: [...policies] };
  await call("elb", "SetLoadBalancerPoliciesOfListener", input);
}
