// What the AWS ALB Ingress Controller, version 1 of the AWS Load Balancer Controller, writes in words of its own.
import { messagesOf } from "./definition.ts";

export const ALB_INGRESS_CONTROLLER = [
  ...messagesOf(
    "kubernetes-sigs/aws-load-balancer-controller, internal/alb and internal/ingress of version 1",
    [
      {
        codes: ["TooFewQualifiedSubnets"],
        phrases: ["failed to resolve 2 qualified subnet", "failed to resolve 2 qualified subnets"],
        cause: "The controller did not find tagged subnets with free addresses in two availability zones.",
        remedy:
          "Tag one in each of two zones with kubernetes.io/cluster/CLUSTER_NAME, and kubernetes.io/role/elb or kubernetes.io/role/internal-elb to fit the scheme. Check --cluster-name.",
      },
      {
        codes: ["IngressObjectNotFound"],
        phrases: ["no object matching key"],
        near: /alb-ingress|serviceAnnotation/,
        cause:
          "The Ingress names a Service that is not in its namespace, or an object was deleted while the controller worked on it.",
        remedy: "Check the name and namespace in the message against the Ingress's backends.",
      },
      {
        codes: ["InternetFacingNotAllowed"],
        phrases: ["is not in internetFacing whitelist"],
        cause:
          "The controller restricts internet-facing load balancers, and this Ingress is not on its list.",
        remedy: "Add the Ingress to the controller's ConfigMap of allowed ones, or use the scheme internal.",
      },
      {
        codes: ["SeveralCertificatesForHost"],
        phrases: ["multiple certificates found for host", "multiple certificate found for host"],
        cause: "More than one certificate in ACM matches the host.",
        remedy: "Name one in the annotation alb.ingress.kubernetes.io/certificate-arn.",
      },
    ],
  ),
];
