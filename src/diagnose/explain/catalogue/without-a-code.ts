// What can be said of a failure that has no code, when no other pattern fits it.
import { messagesOf } from "./definition.ts";

/** The ways in which Azure's SDKs and cloud-provider-azure print a reply's status. */
const azureStatus = (status: string): RegExp =>
  new RegExp(
    `(?:http status code: |request: status code=|(?:azure|client#).{0,300}(?:response|status(?: code)?|failed with|returned an error)\\W{1,4})${status}\\b`,
  );

const READ_ACTIVITY_LOG =
  "run `az monitor activity-log list --status Failed | weir explain -` for Azure's own error.";

export const WITHOUT_A_CODE = [
  ...messagesOf("Azure/go-autorest; kubernetes-sigs/cloud-provider-azure, pkg/retry", [
    {
      codes: ["AzureThrottledCall"],
      pattern: azureStatus("429"),
      class: "throttle",
      cause: "Azure answered with status 429. The message lacks the code that says which limit was reached.",
      remedy:
        "Wait for the time in Retry-After, and send fewer calls. `weir survey` shows who spends the subscription's quota.",
    },
    {
      codes: ["AzureRefusedIdentity"],
      pattern: azureStatus("40[13]"),
      cause:
        "Azure refused the caller's identity, or its permission for the resource. The message lacks the code.",
      remedy:
        "Check that its secret has not expired, and give it a role on the resource: Network Contributor for a subnet or public IP.",
    },
    {
      codes: ["AzureFoundNoResource"],
      pattern: azureStatus("404"),
      cause: "A resource that the call names does not exist. The message lacks the code.",
      remedy: "Check its name and resource group, in the Service's annotations and azure.json.",
    },
    {
      codes: ["AzureConflictingCall"],
      pattern: azureStatus("4(?:09|12)"),
      class: "conflict",
      cause:
        "Azure refused a write as a conflict. The message lacks the code; often another operation on the resource was under way, or a quota is full.",
      remedy: `Try again when that operation has ended. If it lasts, ${READ_ACTIVITY_LOG}`,
    },
    {
      codes: ["AzureRefusedCall"],
      pattern: azureStatus("400"),
      cause: "Azure refused the request as not valid. The message lacks the code that says why.",
      remedy: `Repeating it cannot help: ${READ_ACTIVITY_LOG}`,
    },
    {
      codes: ["AzureServerFault"],
      pattern: azureStatus("50[0-4]"),
      class: "transient",
      cause: "Azure failed to handle the call, on its own side.",
      remedy: "Try again later. If it lasts, check Azure's service health.",
    },
  ]),
  ...messagesOf("kubernetes-sigs/aws-load-balancer-controller, pkg/service and pkg/ingress", [
    {
      codes: ["CloudCallAbandoned"],
      pattern: /(?:load balancer|model due to|raw error).{0,300}context (?:canceled|deadline exceeded)/,
      class: "transient",
      cause:
        "The controller stopped waiting for a call, because its time ran out or it was shutting down. A write may still go through.",
      remedy:
        "Nothing, if the retry succeeds. Otherwise look for throttling, restarts of the controller, or a blocked route to the cloud's API.",
    },
    {
      codes: ["LoadBalancerSettingsRefused"],
      pattern:
        /failed build model due to (?!.*(?:never happen|error|dial |timed? ?out|credential|status code))\w.{15}/,
      cause:
        "The AWS Load Balancer Controller refused the settings of the Service or Ingress, and sent nothing to AWS.",
      remedy:
        "Correct the annotation or field that the message names. For an Ingress, it can be on another one of its group.",
    },
  ]),
  ...messagesOf("kubernetes/cloud-provider, controllers/service", [
    {
      codes: ["HostsNotUpdated"],
      pattern: /error updating load balancer with new hosts (?!.*[\]}](?:, error)?: \w)/,
      class: "transient",
      cause:
        "The controller could not update the load balancer's nodes. The reason follows the list of nodes, and is cut off here.",
      remedy: "Give the whole Event, or the controller's log.",
    },
  ]),
  ...messagesOf("aws/aws-sdk-go-v2, aws/transport/http", [
    {
      codes: ["AwsRefusedIdentity"],
      pattern: /(?:operation error|model due to).{0,200}status code: 40[13]\b/,
      cause: "AWS refused the caller's identity, or its permission for the call. The message lacks the code.",
      remedy:
        "Allow the action that the message names for the caller's role. After an upgrade of the AWS Load Balancer Controller, apply the new release's iam_policy.json.",
    },
    {
      codes: ["AwsServerFault"],
      pattern: /(?:operation error|model due to).{0,200}status code: 50[0-4]\b/,
      class: "transient",
      cause: "AWS failed to handle the call, on its own side.",
      remedy: "Try again later. If it lasts, check AWS's service health.",
    },
  ]),
  ...messagesOf("kubectl get service", [
    {
      codes: ["ServicePending"],
      pattern: /load balancer \S+ <pending>/,
      class: "transient",
      cause: "A Service of type LoadBalancer has no address yet. This output does not say why.",
      remedy:
        "Run `kubectl describe service NAME | weir explain -`. If it has no Events, no controller has taken the Service.",
    },
  ]),
];
