// Why a program has no credentials for AWS, or may not make a call with them.
import { AWS_UNCONFIRMED, messagesOf, seenIn } from "./definition.ts";

export const AWS_CREDENTIALS = [
  ...seenIn(AWS_UNCONFIRMED, [
    {
      codes: ["AccessDenied"],
      kind: "cause",
      phrases: ["Not authorized to perform sts:AssumeRoleWithWebIdentity"],
      cause:
        "The IAM role's trust policy does not admit this service account. The role's permissions play no part.",
      remedy:
        "In the trust policy, name the cluster's OIDC provider, and the subject system:serviceaccount:NAMESPACE:NAME. Check the role's ARN in the service account's annotation.",
      source: "aws/aws-sdk-js-v3#6225",
    },
    {
      codes: ["InvalidIdentityToken"],
      phrases: ["No OpenIDConnect provider found in your account"],
      pattern:
        /incorrect token audience|certificate doesnt match configured thumbprint|verification key from your identity provider/,
      cause:
        "IAM does not accept the service account's token: the cluster's OIDC provider is missing or unreachable, or has another audience or thumbprint.",
      remedy:
        "Add the cluster's issuer to IAM as an OIDC provider, with the audience sts.amazonaws.com and its present thumbprint.",
      source: "namespacelabs/foundation#801",
    },
    {
      codes: ["AccessDenied", "AccessDeniedException"],
      kind: "cause",
      phrases: ["iam:CreateServiceLinkedRole"],
      cause:
        "The account's first load balancer needs a service-linked role, and this identity may not create it.",
      remedy:
        "Run once: aws iam create-service-linked-role --aws-service-name elasticloadbalancing.amazonaws.com",
      source: "openshift/openshift-docs#31545",
    },
    {
      codes: ["AccessDenied", "AccessDeniedException", "UnauthorizedOperation"],
      kind: "cause",
      phrases: ["explicit deny in a service control policy"],
      cause: "A service control policy of the organization denies the call. No IAM policy can allow it.",
      remedy:
        "Ask the organization's administrator to exempt this role, or meet the policy's conditions, such as a tag or region.",
      source: "aws/karpenter-provider-aws, pkg/controllers/nodeclass",
    },
    {
      codes: ["NoCredentialProviders"],
      phrases: [
        "no valid providers in chain",
        "no EC2 IMDS role found",
        "Unable to locate credentials",
        "no valid credential sources",
      ],
      pattern: /ec2 role request error|ec2 ?metadata error/,
      cause: "The program found no AWS credentials.",
      remedy:
        "Give its service account a role, by IRSA or EKS Pod Identity, and restart the pod. To use the node's role, the metadata hop limit must be 2.",
    },
  ]),
  ...seenIn("kubernetes-sigs/aws-load-balancer-controller#3399", [
    {
      codes: ["AccessDenied", "UnauthorizedOperation"],
      kind: "cause",
      phrases: [
        "elasticloadbalancing:AddTags",
        "elasticloadbalancing:DescribeListenerAttributes",
        "elasticloadbalancing:DescribeCapacityReservation",
        "ec2:GetSecurityGroupsForVpc",
      ],
      near: /not authorized to perform/,
      cause:
        "The IAM identity may not make this call. Older IAM policies of the AWS Load Balancer Controller lack it, or allow it only under a condition.",
      remedy:
        "Apply the iam_policy.json of the controller's present release to the role that the message names.",
    },
  ]),
  ...seenIn("The API model of AWS STS", [
    {
      codes: ["IDPCommunicationError"],
      class: "transient",
      cause: "STS could not reach the cluster's OIDC issuer to check the token.",
      remedy:
        "Try again. If it lasts, make the issuer's discovery document and keys readable from the internet.",
    },
    {
      codes: ["RegionDisabled"],
      cause: "STS is not activated in this region for the account.",
      remedy: "Activate it in IAM's account settings, or use another region's endpoint.",
    },
  ]),
  ...seenIn(AWS_UNCONFIRMED, [
    {
      codes: ["AccessDenied"],
      kind: "cause",
      phrases: ["sts:AssumeRole on resource"],
      cause:
        "The identity may not assume the role. Both its own policy and the role's trust policy must allow that.",
      remedy: "Allow sts:AssumeRole on the role, and name the identity in the role's trust policy.",
      source: "awsdocs/amazon-eks-user-guide, hybrid-nodes-troubleshooting.adoc",
    },
    {
      codes: ["AccessDenied"],
      kind: "cause",
      phrases: ["sts:TagSession on resource", "sts:SetSourceIdentity on resource"],
      cause:
        "The role is assumed with session tags or a source identity, which its trust policy must allow. EKS Auto Mode and Pod Identity send session tags.",
      remedy:
        "Add the action beside sts:AssumeRole in the trust policy of the role that the message names as the resource. If the caller is a role of yours, allow it in that role's policy too.",
    },
    {
      codes: ["SignatureDoesNotMatch"],
      kind: "cause",
      phrases: ["Signature expired", "Signature not yet current"],
      cause: "The request was signed with a time that is too far from AWS's.",
      remedy: "Correct the machine's clock.",
    },
    {
      codes: ["MissingRegion"],
      phrases: ["could not find region configuration"],
      pattern: /invalid configuration: missing region/,
      cause: "The program does not know its AWS region.",
      remedy: "Set AWS_REGION, or the controller's --aws-region flag.",
    },
  ]),
  ...messagesOf(AWS_UNCONFIRMED, [
    {
      codes: ["RoleArnRefused"],
      pattern: /request arn is invalid|at role arn failed to satisfy/,
      cause: "The role's ARN is not valid.",
      remedy:
        "Put the role's whole ARN in the service account's eks.amazonaws.com/role-arn annotation, and restart the pod.",
    },
    {
      codes: ["WebIdentityTokenUnreadable"],
      pattern: /(?:unable to read file|failed to retrieve jwt|failed fetching web identity token)/,
      cause: "The pod cannot read its service account's token for AWS.",
      remedy: "Set fsGroup in the pod's securityContext, and restart it so that the token is mounted.",
    },
    {
      codes: ["RetryQuotaUsedUp"],
      pattern: /retry quota exceeded/,
      class: "throttle",
      cause: "So many calls failed that AWS's SDK has stopped retrying them. They were most often throttled.",
      remedy: "Find the first error earlier in the log, and send fewer calls.",
    },
  ]),
  ...seenIn("kubernetes-sigs/aws-load-balancer-controller#1579", [
    {
      codes: ["SubscriptionRequired"],
      phrases: ["needs a subscription for the service"],
      near: /AWS Access Key/,
      cause:
        "The account may not use an AWS service that was called. For the AWS Load Balancer Controller that is often Shield or WAF, which some regions lack.",
      remedy:
        "Run the controller with --enable-shield=false, --enable-waf=false and --enable-wafv2=false. Otherwise finish activating the account.",
    },
  ]),
];
