// What Kubernetes' service controller and API server say on any cloud.
import { messagesOf, seenIn } from "./definition.ts";

export const KUBERNETES = [
  ...seenIn("kubernetes/cloud-provider, controllers/service", [
    {
      codes: ["UnAvailableLoadBalancer"],
      phrases: ["There are no available nodes for LoadBalancer", "EnsureLoadBalancer() with no hosts"],
      cause:
        "No node is eligible as a backend. For a moment after a cluster or its controller starts, that is normal.",
      remedy:
        "Check that a node is Ready and lacks the label node.kubernetes.io/exclude-from-external-load-balancers, which control-plane nodes have.",
    },
    {
      codes: ["NoCloudProvider"],
      kind: "message",
      phrases: ["no cloud provider provided, services of type LoadBalancer will fail"],
      cause: "This controller manager has no cloud provider, so it serves no load balancers.",
      remedy:
        "Run the cloud's controller manager, or `weir controller`. If one runs already, the line is harmless.",
      isWarning: true,
    },
    {
      codes: ["SourceRangeNotCidr"],
      kind: "message",
      phrases: [
        "is not valid. Expecting a list of IP ranges",
        "is not valid. Expecting a comma-separated list of source IP ranges",
        "invalid service.Spec.LoadBalancerSourceRanges",
      ],
      cause: "A source range of the Service is not in CIDR form.",
      remedy: "Write each as a network and a length, such as 203.0.113.7/32.",
    },
  ]),
  ...messagesOf("The Kubernetes API server", [
    {
      codes: ["ControllerForbidden"],
      phrases: ["is forbidden: User"],
      near: /User "system:\S*(?:load-?balancer|alb-ingress|cloud-(?:controller|provider|node)|autoscaler|karpenter)/,
      cause: "Kubernetes RBAC does not allow the controller this call. The cloud's permissions play no part.",
      remedy:
        "Apply the roles and bindings of the controller's own release, for the service account in the message.",
    },
    {
      codes: ["ObjectChangedMeanwhile"],
      phrases: ["the object has been modified; please apply"],
      near: /targetgroupbinding|load ?balancer/i,
      class: "conflict",
      cause:
        "A Kubernetes object changed after the controller had read it. The controller tries again by itself.",
      remedy: "If it keeps happening, look for a second controller that writes the object.",
      isWarning: true,
    },
  ]),
  ...messagesOf("kubernetes/autoscaler#6128", [
    {
      codes: ["ScaleUpTimedOut"],
      phrases: ["Scale-up timed out for node group"],
      class: "transient",
      cause:
        "The cluster autoscaler asked for nodes, and they did not join in time. The message does not say why.",
      remedy:
        "Read the scale set's activity log or the Auto Scaling group's activities. If the machines did start, read their kubelet's log.",
    },
  ]),
  ...seenIn("kubernetes/kubernetes#86686", [
    {
      codes: ["CloudErrorHidden"],
      kind: "prefix",
      phrases: ["timed out waiting for the condition"],
      near: /(?:ensure|deleting|updating|creating) ?load ?balancer/i,
      class: "transient",
      cause:
        "The controller gave up retrying a cloud call, and left the cloud's own error out of this message.",
      remedy:
        "Find that error in the controller's log, or on Azure run `az monitor activity-log list --status Failed | weir explain -`.",
    },
  ]),
  ...messagesOf("The Kubernetes API server", [
    {
      codes: ["MixedProtocolsRefusedByApi"],
      phrases: [
        "cannot create an external load balancer with mix protocols",
        "may not contain more than 1 protocol when type is 'LoadBalancer'",
      ],
      cause: "This Kubernetes version does not allow TCP and UDP ports in one Service of type LoadBalancer.",
      remedy:
        "Split it into one Service for each protocol, which can share an address, or upgrade to 1.24 or later.",
    },
    {
      codes: ["ServiceFieldImmutable"],
      pattern:
        /spec\.(?:load balancer class|health check node port|cluster ips?\S*): (?:invalid value|forbidden).{0,120}(?:may not change|cannot change|immutable)/,
      cause:
        "The change sets or clears a field of the Service that is fixed once it exists. The AWS Load Balancer Controller's webhook fills in loadBalancerClass by itself.",
      remedy:
        "Put the field's present value in the manifest, or recreate the Service, which gives it a new address.",
    },
    {
      codes: ["ServiceFieldNeedsType"],
      pattern:
        /spec\.[\w .[\]]{1,60}: (?:invalid value|forbidden).{0,100}may (?:only|not) be (?:used|set) (?:when|for).{0,60}(?:type|service)/,
      cause: "The Service has a field that its type does not allow.",
      remedy: "Remove the field that the message names, in the same change as the type.",
    },
    {
      codes: ["NodePortUnavailable"],
      phrases: [
        "provided port is already allocated",
        "failed to allocate a nodePort",
        "provided port is not in the valid range",
      ],
      cause: "The node port is taken or out of range, or none is free.",
      remedy:
        "Leave nodePort out so that Kubernetes chooses one, or free one. With IP targets, set allocateLoadBalancerNodePorts to false.",
    },
    {
      codes: ["IPFamilyNotConfigured"],
      pattern: /ip famil(?:y|ies).{0,120}not configured (?:on this cluster|for dual-stack)/,
      cause: "The Service asks for an IP family that the cluster does not have.",
      remedy:
        "Use the cluster's family, or ipFamilyPolicy PreferDualStack. Dual-stack is chosen when a cluster is created.",
    },
  ]),
  ...messagesOf("kubernetes/cloud-provider, plugins.go and controllers/service", [
    {
      codes: ["CloudProviderNotBuiltIn"],
      phrases: ["built-in cloud providers are disabled", "unknown cloud provider"],
      cause: "This Kubernetes program does not contain the cloud provider that its flag names.",
      remedy: "Set --cloud-provider=external, and run the cloud's controller manager or `weir controller`.",
    },
    {
      codes: ["ServiceNotUpdated"],
      pattern:
        /failed to (?:(?:add|remove) load balancer cleanup finalizer|update load balancer status)|failed (?:add|remove) finalizer due to|failed update status due to/,
      class: "transient",
      cause:
        "The controller could not write the Service's finalizer or status to Kubernetes. The cloud plays no part.",
      remedy:
        "Nothing, if the Service was deleted meanwhile. Otherwise check the controller's RBAC and the admission webhooks.",
    },
  ]),
  ...messagesOf("Azure/azure-cli#28460; pulumi/pulumi-kubernetes, provider/pkg/await", [
    {
      codes: ["ServiceHasNoAddress"],
      kind: "prefix",
      phrases: [
        "Service was not allocated an IP address",
        "Service does not have load balancer ingress IP address",
      ],
      class: "transient",
      cause:
        "Helm or Pulumi waited for a Service of type LoadBalancer to get an address. The reason is in the Service's Events.",
      remedy:
        "Run `kubectl describe service NAME | weir explain -`. If it has no Events, no controller has taken the Service.",
    },
  ]),
  ...messagesOf("kubernetes/kubernetes#73849", [
    {
      codes: ["ProtocolRefusedByApi"],
      phrases: ["cannot create an external load balancer with non-TCP"],
      cause: "This Kubernetes version allows only TCP or only UDP ports in a Service of type LoadBalancer.",
      remedy: "Use one Service for each of those protocols, or upgrade to 1.24 or later.",
    },
  ]),
];
