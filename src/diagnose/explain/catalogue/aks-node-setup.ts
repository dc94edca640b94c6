// Why the script that sets up an AKS node failed.
import { AKS_ERRORS, type DefinitionWithoutSource, seenIn } from "./definition.ts";

/** A node's set-up script has an exit status for each failure. AKS has had two spellings of the code for each. */
const nodeSetUpFailure = (
  name: string,
  exitStatus: number,
  cause: string,
  remedy: string,
  ...phrases: string[]
): DefinitionWithoutSource[] => [
  { codes: [`VMExtensionError_${name}`, `${name}VMExtensionError`], cause, remedy },
  {
    codes: ["VMExtensionProvisioningError"],
    kind: "cause",
    phrases: [`exit status=${exitStatus}`, ...phrases],
    cause,
    remedy,
  },
];

const ALLOW_EGRESS =
  "Check the subnet's route table, security group, firewall and DNS servers against AKS's required outbound rules.";

const NODE_SET_UP = seenIn(AKS_ERRORS, [
  {
    codes: ["VMExtensionProvisioningError"],
    phrases: ["has reported a failure when processing extension"],
    cause: "An extension failed on a machine. On AKS it is most often the script that sets a node up.",
    remedy:
      "Look up the exit status in the message. On an AKS node the log is /var/log/azure/cluster-provision.log.",
  },
  {
    codes: ["VMExtensionProvisioningTimeout", "VMExtensionError_ProvisioningTimeout"],
    cause:
      "An extension did not finish on a machine in time, often because the machine has no outbound access.",
    remedy: ALLOW_EGRESS,
  },
  ...nodeSetUpFailure(
    "OutboundConnFail",
    50,
    "A new node has no outbound access to the hosts that it needs, such as mcr.microsoft.com.",
    ALLOW_EGRESS,
    "Unable to establish outbound connection from agents",
  ),
  ...nodeSetUpFailure(
    "K8SAPIServerConnFail",
    51,
    "A new node cannot connect to the cluster's API server.",
    "Allow port 443 from the subnet to the API server, and add the egress address to the authorized IP ranges.",
    "Unable to establish connection from agents to Kubernetes API server",
    "WINDOWS_CSE_ERROR_CHECK_API_SERVER_CONNECTIVITY",
  ),
  ...nodeSetUpFailure(
    "K8SAPIServerDNSLookupFail",
    52,
    "A new node cannot resolve the API server's name.",
    "Check the network's DNS servers. For a private cluster they must forward to 168.63.129.16, from a network linked to the private zone.",
    "Agents are unable to resolve Kubernetes API server name",
    "exit status=53",
  ),
  ...nodeSetUpFailure(
    "CniDownloadTimeout",
    41,
    "A new node could not download its network plugin.",
    ALLOW_EGRESS,
  ),
  {
    codes: ["VMExtensionError_K8SDownloadTimeout"],
    cause: "A new node could not download Kubernetes in time.",
    remedy: ALLOW_EGRESS,
  },
  ...nodeSetUpFailure(
    "OrasPullNetworkTimeout",
    211,
    "A new node cannot reach the registry that holds its set-up files.",
    "Check the registry's private endpoint and its DNS records.",
  ),
]);

const setUpStatuses = (
  statuses: readonly number[],
  cause: string,
  remedy: string,
): DefinitionWithoutSource => ({
  codes: ["VMExtensionProvisioningError"],
  kind: "cause",
  phrases: statuses.map((status) => `exit status=${status}`),
  near: /CSE|cse-agent|cse-master/,
  cause,
  remedy,
});

const OTHER_SET_UP_STATUSES = seenIn("Azure/AgentBaker, cse_helpers.sh and cse_start.sh", [
  setUpStatuses(
    [9, 20, 21, 22, 25, 26, 27, 28, 29, 31, 33, 35, 36, 37, 42, 45, 70, 71, 99, 117, 205, 207, 208],
    "A new node could not download a package or an image in time.",
    ALLOW_EGRESS,
  ),
  setUpStatuses(
    [124],
    "The script that sets a new node up ran out of time. The status does not say in which step.",
    "Read the end of /var/log/azure/cluster-provision.log on the node. If it was retrying a download, check the node's outbound access.",
  ),
  setUpStatuses(
    [65],
    "A new node's image lacks a file that the script needs, as when the node was changed or built from another image.",
    "Upgrade the pool's node image, and remove extensions or policies that alter the nodes.",
  ),
  setUpStatuses(
    [160, 161],
    "A new node could not install the proxy's or your own certificate authority.",
    "Give the certificate as PEM, encoded in base64, in the cluster's proxy or trust settings.",
  ),
  setUpStatuses(
    [212],
    "A new node may not pull its set-up files from the registry.",
    "Give the kubelet's identity AcrPull on the registry.",
  ),
  setUpStatuses(
    [30, 34],
    "Kubernetes did not start on a new node in time.",
    "Read the kubelet's journal and /var/log/azure/cluster-provision.log on the node, and check any custom kubelet settings.",
  ),
  setUpStatuses(
    [83, 84, 85, 86, 224, 225],
    "A new node could not download, install or start its GPU driver.",
    "Check the node's outbound access, and that its image supports the VM size. A newer node image may help.",
  ),
]);

export const AKS_NODE_SETUP = [...NODE_SET_UP, ...OTHER_SET_UP_STATUSES];
