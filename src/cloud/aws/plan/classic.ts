import { isDeepStrictEqual } from "node:util";
import { unique } from "../../../model/collections.ts";
import type { ClassicBalancer, ClassicListener } from "../observed/resources.ts";
import { TRAFFIC_PORT } from "../rules/health-check.ts";
import type { Listener } from "../rules/listeners.ts";
import type { PlanInput } from "./input.ts";
import type { ListenerPlan } from "./network.ts";
import { fitTargets, planTargets } from "./targets.ts";
import { type Write, when } from "./writes.ts";

export function planClassicListeners(input: PlanInput, balancer: ClassicBalancer): ListenerPlan {
  const { listeners } = input.settings;
  const { kind, name } = balancer;
  const unwanted = balancer.listeners.filter(
    ({ port }) => !listeners.some((listener) => listener.port === port),
  );
  const { joining, shortage } = fitTargets(input, balancer, [balancer.instanceIds]);
  const { register, deregister } = planTargets({ kind, name }, balancer.instanceIds, input.backends, joining);
  const { switchOn, switchOff } = planProxyProtocol(input, balancer);
  return {
    build: [
      ...listeners.flatMap(({ check: _, ...listener }) => planListener(listener, balancer)),
      ...switchOn,
      ...planTlsPolicy(input, balancer),
      ...planCheck(input, balancer),
      ...register,
    ],
    cleanUp: [
      ...unwanted.map(({ port }): Write => ({ op: "deleteListener", kind, name, port })),
      ...switchOff,
      ...deregister,
    ],
    targetGroups: [],
    shortage,
  };
}

function planListener(listener: Listener, balancer: ClassicBalancer): Write[] {
  const { kind, name } = balancer;
  const found = matchOf(listener, balancer);
  if (!found) return [{ op: "putClassicListener", kind, name, listener }];
  const hasOtherCertificate = found.certificate?.toLowerCase() !== listener.certificate?.toLowerCase();
  return when(hasOtherCertificate, { op: "setClassicCertificate", kind, name, listener });
}

/** The listener that can stay: only its certificate and policies change in place. */
function matchOf(wanted: Listener, { listeners }: ClassicBalancer): ClassicListener | undefined {
  return listeners.find(
    (found) =>
      found.port === wanted.port &&
      found.protocol === wanted.protocol &&
      found.backendPort === wanted.backendPort &&
      found.backendProtocol === wanted.backendProtocol,
  );
}

/** One check serves all listeners, and the first one's node port stands for the traffic port. */
function planCheck({ settings }: PlanInput, { kind, name, check: found }: ClassicBalancer): Write[] {
  const [first] = settings.listeners;
  if (!first) return [];
  const check = first.check.port === TRAFFIC_PORT ? { ...first.check, port: first.backendPort } : first.check;
  return when(!isDeepStrictEqual(found, check), { op: "setClassicCheck", kind, name, check });
}

function planProxyProtocol(
  { settings, names: { proxyPolicy: policy } }: PlanInput,
  { kind, name, policies, backendPolicies }: ClassicBalancer,
): { switchOn: Write[]; switchOff: Write[] } {
  const wanted = settings.proxyProtocol
    ? unique(settings.listeners.map(({ backendPort }) => backendPort))
    : [];
  const enabled = [...backendPolicies].filter(([, names]) => names.includes(policy)).map(([port]) => port);
  const set = (backendPort: number, mine: readonly string[]): Write => {
    const others = backendPolicies.get(backendPort)?.filter((other) => other !== policy) ?? [];
    return { op: "setBackendPolicies", kind, name, backendPort, policies: [...others, ...mine] };
  };
  return {
    switchOn: [
      ...when(wanted.length && !policies.includes(policy), { op: "createPolicy", kind, name, policy }),
      ...wanted.filter((port) => !enabled.includes(port)).map((port) => set(port, [policy])),
    ],
    switchOff: enabled.filter((port) => !wanted.includes(port)).map((port) => set(port, [])),
  };
}

function planTlsPolicy({ settings, names }: PlanInput, balancer: ClassicBalancer): Write[] {
  const { kind, name } = balancer;
  const secure = settings.listeners.filter(({ tlsPolicy }) => tlsPolicy !== undefined);
  const tlsPolicy = secure[0]?.tlsPolicy;
  if (tlsPolicy === undefined) return [];
  const policy = names.tlsPolicyPrefix + tlsPolicy;
  const lacking = secure.filter((listener) => !matchOf(listener, balancer)?.policies.includes(policy));
  return [
    ...when(lacking.length && !balancer.policies.includes(policy), {
      op: "createPolicy",
      kind,
      name,
      policy,
      tlsPolicy,
    }),
    ...lacking.map(
      ({ port }): Write => ({ op: "setListenerPolicies", kind, name, port, policies: [policy] }),
    ),
  ];
}
