// Kubernetes' defaults. A health check of any other port on a node is unlikely to be answered.
export const KUBE_PROXY_HEALTH_PORT = 10_256;
export const FIRST_NODE_PORT = 30_000;
