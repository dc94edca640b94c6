image:
  # Where you pushed the image. A published chart names the image that was published with it.
  repository: weir
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

logLevel: info

# "[::]" on an IPv6 cluster.
listenHost: 0.0.0.0

# Valkey or Redis, through which all replicas and clusters share one API budget.
store:
  url: ""
  # In place of `url`, if it holds a password: a Secret with the key `url`.
  secretName: ""

controller:
  enabled: true
  replicas: 2
  # azure or aws
  cloud: azure
  clusterName: kubernetes
  # Also serve Services with no class. Turn the stock service controller off first.
  claimUnclassed: false
  # ip or nic, for new pools on Azure.
  poolType: ""
  # Print the plan to the log, and change nothing. The role is then read-only.
  dryRun: false
  # The stock azure.json, or AWS's INI file. With neither of the two sources given, Azure uses the Secret
  # `weir-cloud-config` and AWS uses no file.
  cloudConfig:
    secretName: ""
    secretKey: cloud-config
    hostPath: ""
  # The contents of --config, such as `outbound`.
  config: {}
  serviceAccount:
    create: true
    # RELEASE-controller if empty.
    name: ""
    annotations: {}
  # Microsoft Entra Workload ID: the client id of the identity.
  azureClientId: ""
  # IAM roles for service accounts: the role's ARN.
  awsRoleArn: ""
  # Needed only if the nodes do not show it.
  awsRegion: ""
  adminPort: 10280
  hostNetwork: false
  dnsPolicy: ""
  priorityClassName: ""
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    seccompProfile:
      type: RuntimeDefault
  resources:
    requests:
      cpu: 50m
      memory: 200Mi
    limits:
      memory: 512Mi
  env: []
  volumes: []
  volumeMounts: []

gateway:
  enabled: false
  replicas: 2
  # Proxy mode: tools set HTTPS_PROXY to the Service, and trust the CA.
  proxy:
    enabled: false
    # A Secret of type kubernetes.io/tls that holds the CA from `weir gateway ca`.
    caSecretName: weir-gateway-ca
    # The hosts besides Resource Manager that tools may reach, such as "*.blob.core.windows.net".
    allowHosts:
      - login.microsoftonline.com
    # Of the Service and of the pods.
    port: 3128
  # The reverse proxy's certificate: a Secret of type kubernetes.io/tls, or "" for proxy mode alone.
  # A renewed certificate is picked up without a restart.
  tlsSecretName: weir-gateway-tls
  # Public Azure's Resource Manager if empty.
  upstream: ""
  # Where links in replies point; where each client reached the gateway if empty.
  publicUrl: ""
  # enforce or observe
  mode: enforce
  maxWaitSeconds: 20
  # The contents of --config, such as `clients`.
  config: {}
  service:
    type: ClusterIP
    port: 443
    annotations: {}
  port: 8443
  adminPort: 10281
  hostNetwork: false
  dnsPolicy: ""
  priorityClassName: ""
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  podSecurityContext:
    runAsNonRoot: true
    runAsUser: 1000
    runAsGroup: 1000
    seccompProfile:
      type: RuntimeDefault
  resources:
    requests:
      cpu: 100m
      memory: 200Mi
    limits:
      memory: 768Mi
  env: []
  volumes: []
  volumeMounts: []

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap labelled `grafana_dashboard`, for Grafana's sidecar.
  dashboard: false
  # Added to all three, for the selectors of your Prometheus and Grafana.
  labels: {}
