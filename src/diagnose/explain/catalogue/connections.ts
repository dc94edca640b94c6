// What a program says on any cloud when its connection fails.
import { AZURE_UNCONFIRMED, messagesOf, QUOTED_ON_GITHUB, seenIn } from "./definition.ts";

export const OUTBOUND_TIMEOUT = "OutboundConnectionTimeout";

/** Go prints the address of a call, and then how its connection failed. */
const afterCloudApi = (failure: string): RegExp =>
  new RegExp(
    `https://(?:management\\.azure|login\\.microsoftonline|(?:sts|ec2|eks|iam|autoscaling|elasticloadbalancing)\\.[\\w.-]*amazonaws)\\.com\\S* [^"{]{0,90}(?:${failure})`,
  );

const BROKEN_CONNECTION = [
  "connection reset by peer",
  "connection refused",
  "TLS handshake timeout",
  "context deadline exceeded",
];

/** Azure's SDK for Go leaves the address out when the caller's deadline has passed. A status before that is the real cause. */
const SDK_GAVE_UP = "(?<!Code(?:=|: )[45]\\d\\d(?: --|,) )(?:Original Error|RawError): context deadline";

/** A time-out on the way to one of these has likelier causes than SNAT port exhaustion. */
export const TIMEOUT_PEERS = [
  {
    sign: /\.eks\.amazonaws\.com/,
    api: "kubernetes",
    cause: "A connection to an EKS cluster's API server timed out.",
    remedy:
      "For a public endpoint, add this network's address to the allowed CIDRs. For a private one, connect from the VPC, and allow port 443 in the cluster's security group.",
  },
  {
    sign: /\.azmk8s\.io|Unable to connect to the server/,
    api: "kubernetes",
    cause:
      "A connection to the cluster's API server timed out. It is blocked on the way, or the server is down. If only some connections from an AKS node fail, its SNAT ports may be used up.",
    remedy:
      "Check that the cluster runs, that its authorized IP ranges have the caller's egress address, and that firewalls allow port 443. `weir survey` shows SNAT port use.",
  },
  {
    sign: /\.elb\.(?:[\w-]+\.)?amazonaws\.com/,
    api: "load balancer",
    cause: "A connection to an AWS load balancer timed out.",
    remedy:
      "Check its scheme, security groups and target health; `weir doctor SERVICE` does. A target cannot reach itself through an internal Network Load Balancer that preserves client IPs.",
  },
  {
    sign: /mcr\.microsoft\.com|management\.azure\.com|login\.microsoftonline\.com/,
    api: "azure",
    cause:
      "A connection to one of Azure's own hosts timed out. The machine has no outbound access to it, or, if only some connections fail, its SNAT ports may be used up.",
    remedy:
      "Check the route table, firewall and proxy, and that the subnet has an outbound rule or NAT gateway. `weir survey` shows SNAT port use.",
  },
] as const;

export const CONNECTIONS = [
  ...seenIn("kubernetes-sigs/aws-load-balancer-controller#3389", [
    {
      codes: ["ApiServerUnreachable"],
      kind: "message",
      phrases: ["unable to start manager"],
      near: /dial tcp/,
      class: "transient",
      cause: "The controller cannot connect to the Kubernetes API server, so it exits.",
      remedy:
        "Check kube-proxy and the network plugin on its node, and that the pod's subnet may reach the control plane on port 443.",
    },
  ]),
  ...seenIn("kubernetes-sigs/aws-load-balancer-controller#2772", [
    {
      codes: ["CloudApiNotResolved"],
      kind: "message",
      phrases: ["no such host", "server misbehaving"],
      near: /lookup \S*(?:(?<!\.eks\.|\.elb\.)amazonaws\.com|management\.azure\.com|login\.microsoftonline\.com)/,
      pattern:
        /lookup [\w.-]*(?:(?<!\.eks\.|\.elb\.)amazonaws\.com|management\.azure\.com|login\.microsoftonline\.com)[ :]/,
      cause: "The name of the cloud's API could not be resolved, so no call was sent.",
      remedy:
        "Check the region's spelling in that name, and then the cluster's DNS. A private network needs an endpoint for that API.",
    },
  ]),
  ...messagesOf("Go's net, net/http and crypto/x509", [
    {
      codes: ["CloudApiConnectionFailed"],
      phrases: BROKEN_CONNECTION,
      near: new RegExp(`${afterCloudApi(BROKEN_CONNECTION.join("|")).source}|${SDK_GAVE_UP}`),
      pattern:
        /(?:amazonaws|management\.azure)\.com.{0,300}(?:\beof\b|connection (?:reset|refused|lost)|no route to host|unreachable|timeout|deadline exceeded|proxyconnect|broken pipe|goaway)|send request failed|request send failed/,
      class: "transient",
      cause: "A call to the cloud's API got no reply: its connection was refused, cut off or too slow.",
      remedy:
        "Try again; a write may have gone through. If it lasts, check the proxy, firewall and route on the way.",
    },
    {
      codes: ["CloudApiNotTrusted"],
      phrases: ["certificate signed by unknown authority"],
      near: afterCloudApi("x509"),
      cause:
        "The program does not trust the certificate that answered for the cloud's API. A proxy may have put in its own.",
      remedy:
        "Add the proxy's authority to the program's trusted ones, or let the API's host bypass it. Check that the image has a CA bundle.",
    },
  ]),
  ...messagesOf("Azure/aks-deployer, pkg/categorizederror", [
    {
      codes: ["ClusterEndpointNotResolved"],
      phrases: [
        "azmk8s.io: no such host",
        "azmk8s.io on",
        "eks.amazonaws.com: no such host",
        "eks.amazonaws.com on",
      ],
      near: /lookup \S+(?: on \S+)? no such host/,
      cause:
        "The name of the cluster's API server does not resolve: the cluster is private, stopped or gone, or the kubeconfig is old.",
      remedy:
        "Fetch the kubeconfig again. Reach a private cluster from a network that can resolve its private DNS zone.",
    },
  ]),
  ...messagesOf("Azure/azure-container-networking#333", [
    {
      codes: ["NoAddressForPod"],
      kind: "prefix",
      phrases: [
        "Failed to allocate address",
        "no IP addresses available in range set",
        "not enough IPs available",
        "Failed to allocate pool",
        "failed to assign an IP address to container",
      ],
      near: /container|pod|cni|ipam|range set|address(?:es| pool)|CNS/i,
      cause:
        "The network plugin could not give the pod an address on this node, most often because none is free.",
      remedy:
        "Check the subnet's free addresses, and that the node runs no more pods than it has addresses for. If both are fine, read the plugin's log on the node, and upgrade it.",
    },
  ]),
  ...seenIn('Microsoft\'s "Standard load balancer diagnostics"', [
    {
      codes: [OUTBOUND_TIMEOUT],
      kind: "message",
      phrases: [
        "i/o timeout",
        "ETIMEDOUT",

        "connection timed out",
        "connect timed out",

        "request canceled while waiting for connection",
        "ConnectTimeout",
        "ConnectTimeoutError",
        "ConnectTimeoutException",
        "Connect Timeout Error",
        "UND_ERR_CONNECT_TIMEOUT",
        "Timeout while establishing connection",
        "connected party did not properly respond",
      ],
      class: "transient",
      cause:
        "An outbound connection timed out. On Azure, one possible cause is SNAT port exhaustion, which has no error of its own; a firewall or a peer that is down looks the same.",
      remedy:
        "Settle it with `weir survey`, or with `az monitor metrics list --resource LOAD_BALANCER_ID --metric SnatConnectionCount --filter \"ConnectionState eq 'Failed'\" --aggregation Total --interval PT5M --offset 1d`. Any count above 0 is exhaustion: size the ports with `weir snat`.",
    },
  ]),
  ...messagesOf(AZURE_UNCONFIRMED, [
    {
      codes: ["EgressDeniedByFirewall"],
      phrases: ["Action: Deny. Reason: No rule matched", "Action: Deny. No rule matched"],
      cause: "Azure Firewall refused an outbound request, because no rule allows its host.",
      remedy:
        "Add an application rule for that host. The FQDN tag AzureKubernetesService covers what AKS itself needs.",
      source: QUOTED_ON_GITHUB,
    },
    {
      codes: ["LocalPortsUsedUp"],
      phrases: [
        "connect: cannot assign requested address",
        "connect EADDRNOTAVAIL",
        "Only one usage of each socket address",
      ],
      near: /connect|HttpRequestException/,
      class: "transient",
      cause:
        "The machine has no free source port for a new connection, as when each request opens its own. On Azure the SNAT ports are then often used up too.",
      remedy:
        "Reuse connections, with one shared client and keep-alive. `weir survey` shows SNAT port use. If the address is IPv6, check that the pod has one.",
    },
  ]),
];
