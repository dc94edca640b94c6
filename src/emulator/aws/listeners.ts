import { type Account, type Actions, addTags, page } from "./account.ts";
import { initialAttributes, LISTENER_ATTRIBUTES, modifyAttributes } from "./attributes.ts";
import { checkedCertificate, MAX_PER_PAGE, pairsView } from "./balancers.ts";
import { balancerNamed, checkFamilies } from "./network-balancers.ts";
import type { Balancer, NetworkListener } from "./resources.ts";
import { checkTargetQuotas, targetGroupNamed } from "./target-groups.ts";
import { AwsError, invalid, type Params, type XmlObject } from "./wire.ts";

const MAX_LISTENERS = 50;
const DEFAULT_TLS_POLICY = "ELBSecurityPolicy-2016-08";
/** CreateListener in the API reference. */
const ALPN_POLICIES = ["HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred", "None"];

/** From the user guide, "Target groups for your Network Load Balancers". */
const TARGET_PROTOCOLS = new Map([
  ["TCP", ["TCP", "TCP_UDP"]],
  ["TLS", ["TCP", "TLS"]],
  ["UDP", ["UDP", "TCP_UDP"]],
  ["TCP_UDP", ["TCP_UDP"]],
]);

type Settings = Pick<
  NetworkListener,
  "port" | "protocol" | "targetGroup" | "certificate" | "tlsPolicy" | "alpnPolicy"
>;

export const LISTENER_ACTIONS: Actions = {
  CreateListener(account, params) {
    const balancer = balancerNamed(account, params.text("LoadBalancerArn"));
    const settings = settingsIn(account, params, balancer);
    const siblings = account.listenersOf(balancer);
    const existing = siblings.find(({ port }) => port === settings.port);
    if (existing?.protocol === settings.protocol && existing.targetGroup === settings.targetGroup) {
      return { Listeners: [listenerView(existing)] };
    }
    if (existing) throw duplicate();
    if (siblings.length >= MAX_LISTENERS) {
      throw new AwsError("TooManyListeners", "The maximum number of listeners has been reached");
    }
    checkTargetQuotas(account, balancer, settings.targetGroup, siblings);
    const listener: NetworkListener = {
      id: account.arn(`listener/net/${balancer.name}`),
      createdAtMs: account.nowMs(),
      tags: addTags(new Map(), params.list("Tags")),
      balancer,
      ...settings,
      certificates: new Set(),
      attributes: initialAttributes(LISTENER_ATTRIBUTES),
    };
    settings.targetGroup.attachedAtMs = account.nowMs();
    account.listeners.set(listener.id, listener);
    return { Listeners: [listenerView(listener)] };
  },

  ModifyListener(account, params) {
    const listener = listenerNamed(account, params);
    const settings = settingsIn(account, params, listener.balancer, listener);
    const siblings = account.listenersOf(listener.balancer).filter((other) => other !== listener);
    if (siblings.some(({ port }) => port === settings.port)) throw duplicate();
    checkTargetQuotas(account, listener.balancer, settings.targetGroup, siblings);
    if (settings.targetGroup !== listener.targetGroup) settings.targetGroup.attachedAtMs = account.nowMs();
    if (settings.protocol !== "TLS") listener.certificates.clear();
    return { Listeners: [listenerView(Object.assign(listener, settings))] };
  },

  DeleteListener(account, params) {
    account.listeners.delete(listenerNamed(account, params).id);
    return {};
  },

  DescribeListeners(account, params) {
    const balancer = balancerNamed(account, params.text("LoadBalancerArn"));
    const listeners = account.visible(account.listeners).filter((listener) => listener.balancer === balancer);
    const size = params.integer("PageSize", 1, MAX_PER_PAGE, MAX_PER_PAGE);
    const { items, next } = page(listeners, params.optional("Marker"), size);
    return { Listeners: items.map(listenerView), NextMarker: next };
  },

  /** The default certificate comes first. If it is in the list too, it is shown twice. */
  DescribeListenerCertificates(account, params) {
    const { certificate, certificates } = listenerNamed(account, params);
    const view = (IsDefault: boolean) => (CertificateArn: string) => ({ CertificateArn, IsDefault });
    return {
      Certificates: [
        ...(certificate ? [certificate] : []).map(view(true)),
        ...[...certificates].map(view(false)),
      ],
    };
  },

  AddListenerCertificates(account, params) {
    const listener = listenerNamed(account, params);
    if (listener.protocol !== "TLS") throw invalid("Certificates can be added to a TLS listener only");
    const arn = checkedCertificate(onlyCertificateIn(params));
    const count = account.listenersOf(listener.balancer).reduce((sum, one) => sum + one.certificates.size, 0);
    if (!listener.certificates.has(arn) && account.exceeds("certificatesPerBalancer", count + 1))
      throw new AwsError("TooManyCertificates", "The maximum number of certificates has been reached");
    listener.certificates.add(arn);
    return { Certificates: [{ CertificateArn: arn, IsDefault: false }] };
  },

  RemoveListenerCertificates(account, params) {
    const listener = listenerNamed(account, params);
    const arn = onlyCertificateIn(params);
    if (!listener.certificates.delete(arn) && arn === listener.certificate)
      throw new AwsError("OperationNotPermitted", "The default certificate cannot be removed");
    return {};
  },

  DescribeListenerAttributes: (account, params) => ({
    Attributes: pairsView(listenerNamed(account, params).attributes),
  }),

  /** "Update the TCP idle timeout for your Network Load Balancer listener": it is fixed for TLS and UDP. */
  ModifyListenerAttributes(account, params) {
    const { protocol, attributes } = listenerNamed(account, params);
    if (!protocol.startsWith("TCP"))
      throw invalid(`The idle timeout of a ${protocol} listener cannot be changed`);
    return modifyAttributes(attributes, LISTENER_ATTRIBUTES, params);
  },
};

/** The API reference, for both adding and removing: one certificate a call. */
function onlyCertificateIn(params: Params): string {
  const [first, second] = params.list("Certificates");
  if (!first || second) throw invalid("Exactly one certificate must be specified");
  return first.text("CertificateArn");
}

function duplicate(): AwsError {
  return new AwsError("DuplicateListener", "A listener already exists on this port for this load balancer");
}

function listenerNamed(account: Account, params: Params): NetworkListener {
  return account.find(account.listeners, params.text("ListenerArn"), "ListenerNotFound");
}

function settingsIn(account: Account, params: Params, balancer: Balancer, old?: Settings): Settings {
  const port = params.integer("Port", 1, 65535, old?.port);
  const protocol = params.optional("Protocol") ?? old?.protocol ?? "";
  const arn = params.list("DefaultActions")[0]?.text("TargetGroupArn") ?? old?.targetGroup.id ?? "";
  const targetGroup = targetGroupNamed(account, arn);
  const fitting = TARGET_PROTOCOLS.get(protocol);
  if (!fitting) throw new AwsError("UnsupportedProtocol", `The protocol '${protocol}' is not supported`);
  if (!fitting.includes(targetGroup.protocol)) {
    const message = `The listener and the target group have incompatible protocols: ${arn}`;
    throw new AwsError("IncompatibleProtocols", message);
  }
  if ((account.balancerOf(targetGroup) ?? balancer) !== balancer) {
    const message = `The target group cannot be associated with more than one load balancer: ${arn}`;
    throw new AwsError("TargetGroupAssociationLimit", message);
  }
  checkFamilies(balancer, { protocol, targetGroup });
  const certificate = params.child("Certificates") && onlyCertificateIn(params);
  const [alpnPolicy] = params.texts("AlpnPolicy");
  if (alpnPolicy && (protocol !== "TLS" || !ALPN_POLICIES.includes(alpnPolicy)))
    throw new AwsError("ALPNPolicyNotFound", `The ALPN policy '${alpnPolicy}' is not supported`);
  if (protocol !== "TLS") {
    if (certificate) throw invalid(`A certificate cannot be specified for ${protocol} listeners`);
    return {
      port,
      protocol,
      targetGroup,
      certificate: undefined,
      tlsPolicy: undefined,
      alpnPolicy: undefined,
    };
  }
  const tlsPolicy = params.optional("SslPolicy") ?? old?.tlsPolicy ?? DEFAULT_TLS_POLICY;
  if (!tlsPolicy.startsWith("ELBSecurityPolicy-")) {
    throw new AwsError("SSLPolicyNotFound", `SSL policy '${tlsPolicy}' not found`);
  }
  return {
    port,
    protocol,
    targetGroup,
    certificate: checkedCertificate(certificate ?? old?.certificate),
    tlsPolicy,
    alpnPolicy: alpnPolicy ?? old?.alpnPolicy,
  };
}

export function listenerView(listener: NetworkListener): XmlObject {
  return {
    ListenerArn: listener.id,
    LoadBalancerArn: listener.balancer.id,
    Port: listener.port,
    Protocol: listener.protocol,
    Certificates: listener.certificate && [{ CertificateArn: listener.certificate }],
    SslPolicy: listener.tlsPolicy,
    AlpnPolicy: listener.alpnPolicy && [listener.alpnPolicy],
    DefaultActions: [{ Type: "forward", TargetGroupArn: listener.targetGroup.id }],
  };
}
