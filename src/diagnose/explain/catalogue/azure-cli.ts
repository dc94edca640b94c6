// What az prints without a code when it creates or changes a cluster.
import { messagesOf } from "./definition.ts";

export const AZURE_CLI = [
  ...messagesOf("Azure/azure-cli, the acs module", [
    {
      codes: ["OutboundTypeNeedsSubnet"],
      phrases: ["vnet-subnet-id must be specified for"],
      cause: "This outbound type needs a subnet of your own, and none was given.",
      remedy:
        "Create the cluster with --vnet-subnet-id, in a subnet that has its route table or NAT gateway. `az aks update` has no such flag: there, the cluster must be in your own subnet already.",
    },
    {
      codes: ["OutboundTypeNeedsStandardSku"],
      phrases: ["doesn't support basic load balancer sku"],
      cause: "This outbound type does not work with a Basic load balancer.",
      remedy: "Use --load-balancer-sku standard.",
    },
    {
      codes: ["OutboundIPsWithUserDefinedRouting"],
      phrases: ["userDefinedRouting doesn't support customizing"],
      cause:
        "With userDefinedRouting the load balancer carries no outbound traffic, so it takes no outbound IPs.",
      remedy: "Leave out the flags for the load balancer's outbound IPs and prefixes.",
    },
  ]),
  ...messagesOf("Azure/AKS#53 and Azure/ACS#89", [
    {
      codes: ["ProvisioningTimedOut"],
      phrases: [
        "Timeout while polling for control plane provisioning status",
        "resource provision operation did not complete within the allowed timeout period",
      ],
      class: "transient",
      cause: "Azure did not finish provisioning in time. The message does not say why.",
      remedy: "Check the resource's state, the activity log and Azure's service health, and then try again.",
    },
  ]),
  ...messagesOf("Azure/azure-cli, the acs module", [
    {
      codes: ["NetworkFlagRefused"],
      pattern:
        /--(?:load-balancer|nat-gateway|outbound-type|ip-famil|pod-cidr|service-cidr|dns-service-ip|vnet-subnet-id|pod-subnet-id|network-p|api-server-auth|zones)[\w-]* (?:must|cannot|can only|requires|is not|is only|is required|should)/,
      cause:
        "az refused one of the cluster's network flags, or their combination, and sent nothing to Azure.",
      remedy:
        "Correct the flag as the message says. If the documentation allows it, upgrade az and its aks-preview extension.",
    },
  ]),
  ...messagesOf("MicrosoftDocs/azure-docs#56294", [
    {
      codes: ["NodeCountOutOfBounds"],
      phrases: [
        "node-count is not in the range of min-count and max-count",
        "min-count should be less than or equal to max-count",
      ],
      cause:
        "The pool's node count, which is 3 unless given, must lie between the autoscaler's minimum and maximum.",
      remedy: "Give a --node-count between --min-count and --max-count.",
    },
  ]),
  ...messagesOf("Azure/azure-cli#32266", [
    {
      codes: ["AzureCliHidError"],
      kind: "prefix",
      phrases: ["The content for this response was already consumed"],
      cause: "Azure refused the request, and the Azure CLI failed while it read the error.",
      remedy:
        "Run the command again with --debug, and give that output to `weir explain`. Look first for a size that is not on offer, a quota or a policy.",
    },
  ]),
];
