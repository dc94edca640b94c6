// A Classic Load Balancer's listeners, policies and health check.
import type { Account, Actions } from "./account.ts";
import { checkedCertificate } from "./balancers.ts";
import type { ClassicBalancer, ClassicListener, ListenerEntry } from "./resources.ts";
import { AwsError, invalid, type Params } from "./wire.ts";

const TLS_POLICY = "SSLNegotiationPolicyType";
const PROXY_POLICY = "ProxyProtocolPolicyType";

export const CLASSIC_LISTENER_ACTIONS: Actions = {
  CreateLoadBalancerListeners(account, params) {
    addListeners(account, classicIn(account, params), listenersIn(params));
    return {};
  },

  DeleteLoadBalancerListeners(account, params) {
    const { listeners } = classicIn(account, params);
    for (const port of params.texts("LoadBalancerPorts")) listeners.delete(Number(port));
    return {};
  },

  SetLoadBalancerListenerSSLCertificate(account, params) {
    const entry = secureListenerIn(classicIn(account, params), params);
    const SSLCertificateId = checkedCertificate(params.optional("SSLCertificateId"));
    entry.listener = { ...entry.listener, SSLCertificateId };
    return {};
  },

  ConfigureHealthCheck(account, params) {
    const balancer = classicIn(account, params);
    const given = params.child("HealthCheck") ?? params;
    const check = {
      Target: given.text("Target"),
      Interval: given.integer("Interval", 5, 300),
      Timeout: given.integer("Timeout", 2, 60),
      HealthyThreshold: given.integer("HealthyThreshold", 2, 10),
      UnhealthyThreshold: given.integer("UnhealthyThreshold", 2, 10),
    };
    if (!/^((TCP|SSL):\d+|HTTPS?:\d+\/\S*)$/i.test(check.Target))
      throw invalid("HealthCheck target is malformed");
    if (check.Timeout >= check.Interval) throw invalid("HealthCheck timeout must be less than interval");
    balancer.check = check;
    return { HealthCheck: check };
  },

  CreateLoadBalancerPolicy(account, params) {
    const { policies } = classicIn(account, params);
    const [name, type] = [params.text("PolicyName"), params.text("PolicyTypeName")];
    if (type !== TLS_POLICY && type !== PROXY_POLICY)
      throw new AwsError("PolicyTypeNotFound", `No type '${type}'`);
    const reference = params.list("PolicyAttributes")[0]?.optional("AttributeValue");
    if (type === TLS_POLICY && !reference?.startsWith("ELBSecurityPolicy-")) {
      throw invalid(`The referenced security policy '${reference}' does not exist`);
    }
    if ((policies.get(name) ?? type) !== type) throw new AwsError("DuplicatePolicyName", `'${name}' exists`);
    policies.set(name, type);
    return {};
  },

  SetLoadBalancerPoliciesOfListener(account, params) {
    const balancer = classicIn(account, params);
    secureListenerIn(balancer, params).policyNames = policiesIn(balancer, params, TLS_POLICY);
    return {};
  },

  SetLoadBalancerPoliciesForBackendServer(account, params) {
    const balancer = classicIn(account, params);
    const port = params.integer("InstancePort", 1, 65535);
    const names = policiesIn(balancer, params, PROXY_POLICY);
    if (names.length > 0) balancer.backendPolicies.set(port, names);
    else balancer.backendPolicies.delete(port);
    return {};
  },
};

export function misconfigured(message: string): AwsError {
  return new AwsError("InvalidConfigurationRequest", message, 409);
}

export function classicNamed(account: Account, name: string): ClassicBalancer {
  const message = `There is no ACTIVE Load Balancer named '${name}'`;
  return account.find(account.classicBalancers, name, "LoadBalancerNotFound", message);
}

export function classicIn(account: Account, params: Params): ClassicBalancer {
  return classicNamed(account, params.text("LoadBalancerName"));
}

export function listenersIn(params: Params): ClassicListener[] {
  const listeners = params.list("Listeners").map((given) => {
    const front = given.text("Protocol").toUpperCase();
    const back =
      given.optional("InstanceProtocol")?.toUpperCase() ?? (front.startsWith("HTTP") ? "HTTP" : "TCP");
    const layer = [
      ["TCP", "SSL"],
      ["HTTP", "HTTPS"],
    ].find((protocols) => protocols.includes(front));
    if (!layer) throw new AwsError("UnsupportedProtocol", `The protocol '${front}' is not supported`);
    if (!layer.includes(back)) throw misconfigured(`A ${front} listener cannot forward to ${back}.`);
    const isSecure = front === "SSL" || front === "HTTPS";
    return {
      Protocol: front,
      LoadBalancerPort: given.integer("LoadBalancerPort", 1, 65535),
      InstanceProtocol: back,
      InstancePort: given.integer("InstancePort", 1, 65535),
      SSLCertificateId: isSecure ? checkedCertificate(given.optional("SSLCertificateId")) : undefined,
    };
  });
  if (listeners.length === 0) throw invalid("At least one listener must be specified");
  return listeners;
}

export function addListeners(
  account: Account,
  balancer: ClassicBalancer,
  given: readonly ClassicListener[],
): void {
  const added = given.filter((listener) => {
    const existing = balancer.listeners.get(listener.LoadBalancerPort)?.listener;
    if (!existing || JSON.stringify(existing) === JSON.stringify(listener)) return !existing;
    throw new AwsError("DuplicateListener", `Port ${listener.LoadBalancerPort} has another listener`);
  });
  if (account.exceeds("classicListeners", balancer.listeners.size + added.length)) {
    throw new AwsError("TooManyListeners", "The maximum number of listeners has been reached");
  }
  for (const listener of added)
    balancer.listeners.set(listener.LoadBalancerPort, { listener, policyNames: [] });
}

function secureListenerIn({ listeners }: ClassicBalancer, params: Params): ListenerEntry {
  const entry = listeners.get(params.integer("LoadBalancerPort", 1, 65535));
  if (!entry) throw new AwsError("ListenerNotFound", "There is no listener on this port");
  if (!entry.listener.SSLCertificateId) throw misconfigured("The listener is not a secure one.");
  return entry;
}

function policiesIn({ policies }: ClassicBalancer, params: Params, type: string): string[] {
  const names = params.texts("PolicyNames");
  for (const name of names) {
    if (!policies.has(name)) throw new AwsError("PolicyNotFound", `There is no policy named '${name}'`);
    if (policies.get(name) !== type) throw misconfigured(`The policy '${name}' does not apply here.`);
  }
  return names;
}
