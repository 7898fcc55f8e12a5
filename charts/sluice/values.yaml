# The policy file, as text: --set-file policy=policy.yaml. Run `sluice check` on it first.
# A change reaches running pods without a restart, and the gateway's configuration is derived from it.
policy: |
  limits:
    per-address:
      by: client_ip
      fixed_window: {limit: 1000, window: 1m}

image:
  repository: sluice  # build the Dockerfile and push it where your cluster can pull it
  tag: ""             # default: the chart's appVersion
  digest: ""          # sha256:...; replaces the tag
  pullPolicy: IfNotPresent
  pullSecrets: []     # names of Secrets

# More than one needs Redis, or perReplicaLimits.
replicaCount: 1
# Let every replica count for itself, so that N replicas admit up to N times each limit. Rate limits only.
perReplicaLimits: false

redis:
  secretName: ""   # a Secret that holds the URL; setting it turns Redis on
  urlKey: url
  passwordKey: ""  # a key of that Secret, if the password is not in the URL
  prefix: ""       # default: Sluice's own
  onFailure: auto  # auto, local, allow or deny

# Keep the counters of a single replica across restarts. The pod is then recreated instead of rolled.
stateFile:
  enabled: false
  size: 1Gi
  storageClassName: ""  # default: the cluster's
  existingClaim: ""

# Without a token the admin port serves only /metrics, /healthz and /readyz.
admin:
  tokenSecretName: ""
  tokenKey: token

gateway:
  type: none       # none, envoy-gateway, istio or contour
  namespace: ""    # of the Gateway (envoy-gateway), or of the gateway's pods (istio, contour)
  onFailure: auto  # when Sluice is down: allow, deny (503), or auto, which denies only if the policy enforces a budget
  # Whether Envoy sends Sluice the body of every request. Limits by model need it, here or on their routes.
  requestBody: false
  maxBodyBytes: 8388608  # a larger body on such a route gets 413
  routes: []
  # - name: default/chat  # envoy-gateway: NAMESPACE/HTTPROUTE. istio: the name of a VirtualService's http route
  #   context: {policy: chat}  # for match.policy and the source context
  #   requestBody: true
  #   routeTables: [default/eg/http]  # envoy-gateway: those that hold this route, if not all of them do

  envoyGateway:
    name: ""       # of the Gateway
    kind: Gateway  # GatewayClass under mergeGateways
    # Envoy's listeners, one for each port: NAMESPACE/GATEWAY/<the first listener on that port>.
    listeners: []
    # Envoy's route tables; default: the same names. Each HTTPS listener has its own.
    routeTables: []
    proxyNamespace: envoy-gateway-system     # where the Envoy pods run
    insertBefore: envoy.filters.http.router  # the filter that Sluice's filters precede
    # Keep the periodic entries that Sluice needs out of those of your access logs that have no filter yet.
    quietAccessLogs: false

  istio:
    selector: {}  # the labels of the gateway's pods, such as {istio: ingressgateway}

networkPolicy:
  enabled: true
  # Peers that may reach the gRPC port. Default: the pods of the gateway above, or with none, the pods of this
  # namespace that have the label sluice-client: "true".
  gateways: []
  # Peers that may reach the admin port. Default: Prometheus's pods if there is a ServiceMonitor, otherwise nobody.
  scrapers: []

serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# GOMEMLIMIT is 90% of the memory limit.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}

clusterDomain: cluster.local
priorityClassName: ""
podLabels: {}
podAnnotations: {}
# On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []  # default: over nodes and zones, where possible

extraArgs: []  # more flags of `sluice serve`, such as --usage-log=-
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
