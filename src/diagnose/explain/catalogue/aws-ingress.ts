// What the AWS Load Balancer Controller refuses in an Ingress. Its messages for Services are in aws-controllers.ts.
import { messagesOf } from "./definition.ts";

const AN_INGRESS = /ingress|build model/i;
const BLOCKS_GROUP = "Until then, no Ingress of its group is updated.";

export const AWS_INGRESS = messagesOf(
  "kubernetes-sigs/aws-load-balancer-controller, pkg/ingress and webhooks",
  [
    {
      codes: ["IngressGroupConflict"],
      phrases: [
        "IPAddressType",
        "WAFv2 WebACL",
        "inbound-cidrs",
        "listener attributes",
        "load balancer attributes",
        "load balancer name",
        "protocol,",
        "scheme:",
        "securityGroups",
        "sslPolicy",
        "sslRedirect port",
        "subnet specifications",
        "subnets:",
        "tag",
      ].map((setting) => `conflicting ${setting}`),
      pattern: /(?:model due to|reconciler error).{0,300}\bconflict(?:ing| ingress group order)/,
      near: AN_INGRESS,
      cause: "Ingresses that share a load balancer give different values for one of its settings.",
      remedy: `Give that annotation one value in the whole group, or set it on one Ingress only. ${BLOCKS_GROUP}`,
    },
    {
      codes: ["SeveralDefaultBackends"],
      phrases: ["multiple ingress defined default backend"],
      cause: "Two Ingresses of one group each have a default backend.",
      remedy: "Keep one, and give the other a rule for the path / in its place.",
    },
    {
      codes: ["IngressClassRefused"],
      phrases: [
        "invalid ingress class",
        "multiple default IngressClasses found",
        "references unknown parameters",
      ],
      near: /\balb\b|elbv2|IngressClass/,
      cause:
        "The Ingress's class or its IngressClassParams is missing, ambiguous, or closed to this namespace.",
      remedy:
        "Create an IngressClass with the controller ingress.k8s.aws/alb, and name it in ingressClassName.",
    },
    {
      codes: ["IngressGroupRefused"],
      phrases: ["invalid ingress group", "groupName must consist of", "explicit Ingress group order must be"],
      cause: "The Ingress's group name or order is not valid.",
      remedy:
        "Correct alb.ingress.kubernetes.io/group.name or group.order by the rule that the message gives.",
    },
    {
      codes: ["IngressAnnotationForbidden"],
      phrases: ["annotation is forbidden"],
      near: /new usage of/,
      cause: "The controller is set to refuse the ingress.class or group.name annotation on new Ingresses.",
      remedy: "Use ingressClassName, and set the group in the class's IngressClassParams.",
    },
    {
      codes: ["IngressPathRefused"],
      phrases: ["path shouldn't contain wildcards"],
      cause: "A path of type Prefix or Exact has a wildcard.",
      remedy: "Drop the wildcard, or use the pathType ImplementationSpecific.",
    },
    {
      codes: ["ListenPortsRefused"],
      phrases: [
        "listen-ports JSON structure was invalid",
        "listen-ports configuration",
        "listen protocol must be within",
        "listen port must be within",
      ],
      cause: "The listen-ports annotation is not valid.",
      remedy: `Write it as JSON, such as [{"HTTP": 80}, {"HTTPS": 443}]. ${BLOCKS_GROUP}`,
    },
    {
      codes: ["SslRedirectHasNoListener"],
      phrases: ["for SSLRedirect port"],
      cause: "The ssl-redirect annotation names a port that has no HTTPS listener.",
      remedy: "Add that port as HTTPS to the listen-ports annotation, with a certificate.",
    },
    {
      codes: ["IngressActionRefused"],
      phrases: [
        "missing actions.",
        "unknown action type",
        "missing ForwardConfig",
        "missing RedirectConfig",
        "missing FixedResponseConfig",
        "invalid ForwardConfig",
        "invalid RedirectConfig",
        "invalid FixedResponseConfig",
        "weight must be set when route to multiple target groups",
      ],
      near: AN_INGRESS,
      cause:
        "An actions annotation is missing or not valid. A backend with the port use-annotation needs one.",
      remedy: `Add or correct alb.ingress.kubernetes.io/actions.BACKEND_NAME. ${BLOCKS_GROUP}`,
    },
    {
      codes: ["IngressAuthRefused"],
      phrases: [
        "missing clientID, secret",
        "missing clientSecret, secret",
        "missing IDPConfigOIDC",
        "missing IDPConfigCognito",
      ],
      cause: "The Ingress's sign-in settings are not complete.",
      remedy:
        "Give the auth-idp annotation for the auth-type. An OIDC Secret needs clientID and clientSecret.",
    },
    {
      codes: ["BackendProtocolRefused"],
      phrases: [
        "backend protocol must be within",
        "backend protocol version must be within",
        "healthCheckProtocol must be within",
      ],
      cause: "An Application Load Balancer does not have this backend or health check protocol.",
      remedy: "Use one that the message lists, in capitals. For TCP, use a Service of type LoadBalancer.",
    },
  ],
);
