# docs/deploy.md explains the modes and the choices below. values-production.yaml turns everything on.

# passive:      counters, ceilings and findings, with no device and no capability.
# devicePlugin: also probes, on the devices that a shared RDMA device plugin hands out.
# privileged:   also probes, in a privileged container, for clusters without such a plugin.
mode: passive

devicePlugin:
  # Like [rdma/rdma_shared_device_a]. Never an exclusive resource, which would take a card from jobs.
  resources: []

image:
  # Build it from deploy/Containerfile, and push it to your registry.
  repository: rdmawatch
  # The chart's appVersion if empty.
  tag: ""
  # Like sha256:...; it wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

probes:
  # The class that your jobs use on RoCE: DSCP x 4. Each port learns it unless it is set.
  trafficClass: null
  # InfiniBand service level, or VLAN priority.
  serviceLevel: 0
  # No bulk probe runs while this folder of the node holds a file named `inhibit`. Empty for no such folder.
  inhibitDirectory: /run/rdmawatch

peers:
  # Latency probes across the fabric. Passive mode has none.
  enabled: true
  # Bandwidth and message rate probes too. They cross links that other nodes' jobs use.
  bulk: false
  # On the node's own addresses.
  port: 14792
  # A Secret with the shared secret. If empty, `helm install` makes one and upgrades keep it.
  existingSecret: ""
  secretKey: secret
  # A ConfigMap whose key peers.json lists the nodes, in place of the headless Service. For large fleets.
  existingConfigMap: ""

web:
  # On the node's own addresses.
  port: 14791
  # For TLS and passwords: a Secret with the key web.yml, and the certificates that it names.
  existingSecret: ""

pcieSettings:
  # An init container, as root with CAP_SYS_ADMIN, saves MPS and MRRS. Without it the PCIe ceiling assumes them.
  enabled: false

state:
  # The folder of the node in which its memory outlasts the pod; an init container, as root with no capability, opens
  # it to the exporter. If empty, it is /var/lib/rdmawatch-pod with nodeCondition, and otherwise an emptyDir.
  hostPath: ""

# Each adds a sidecar with no listener, which runs as root with only what is named.
gather:
  # CAP_NET_ADMIN. Ethernet ports only, since the image has no mlxlink.
  transceivers: false
  # CAP_SYSLOG.
  kernelLog: false
  # Which pods use each port. It takes hostPID, and mounts /var/log/pods for their names.
  workloads: false
  # Each Ethernet port's switch. CAP_NET_RAW.
  lldp: false
  # Each InfiniBand port's switch and its errors, and traces of bad paths. The sidecar is then privileged.
  ibSwitch: false

# The exporter's configuration file (docs/configuration.md), like {expect: {ports: 8, rate: 400Gb/s}}.
config: {}

# Faults that are known (docs/acting.md). A change reaches the pods within about a minute, and replaces none. Like
# [{node: gpu07, device: mlx5_3, port: 1, cause: port_down, reason: a cable is on order, until: "2027-01-05"}].
silences: []

# A sidecar keeps the verdict of `check --gate` as a condition of its own Node. It needs Kubernetes 1.30, and with
# web.existingSecret the key http.yml in that Secret. It never cordons.
nodeCondition:
  enabled: false
  type: RDMAFault
  interval: 30s

# For the exporter's container, such as a vendor's libibverbs.
extraVolumes: []
extraVolumeMounts: []

resources:
  requests:
    cpu: 100m
    memory: 64Mi
  # No CPU limit: a throttled probe reads as a slow fabric.
  limits:
    memory: 256Mi

# Choose the nodes that have RDMA cards.
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists}
  - {key: amd.com/gpu, operator: Exists}
priorityClassName: ""
podLabels: {}
podAnnotations: {}
fullnameOverride: ""

# A bad image or configuration stops at the first 5% of the nodes. Host ports rule out a surge.
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 5%
minReadySeconds: 15

# These three need the Prometheus Operator. `labels` are those that your Prometheus selects by. With
# `enabled: auto`, each is made only if the cluster has the operator, and gets those labels from it.
podMonitor:
  enabled: false
  labels: {}
  # Drops the metrics that no rule or dashboard reads, which are nearly half of the series.
  keepOnlyUsed: false
  # Further fields of the endpoint, like scheme, tlsConfig, basicAuth and metricRelabelings.
  endpoint:
    interval: 30s
prometheusRule:
  enabled: false
  labels: {}
  # Where your copy of docs/ is published, for the runbook links.
  docsUrl: ""
  # For the links from alerts to dashboards.
  grafanaUrl: ""
  # For every alert.
  alertLabels: {}
  # By name, like {RdmaPaused: {severity: info, for: 30m, threshold: 0.1, labels: {team: network}},
  # RdmaOddNode: {enabled: false}}. config.thresholds, config.probe.interval and config.peer.count reach the rules too.
  alerts: {}
# The inhibitions that make one fault one notification. The alerts then carry the release's `namespace`.
alertmanagerConfig:
  enabled: false
  labels: {}

# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  # The release's if empty.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}
