# Everything on. Only the image is left to give:
#
#   helm install rdmawatch deploy/helm/rdmawatch -n rdmawatch -f deploy/helm/rdmawatch/values-production.yaml \
#     --set image.repository=YOUR-REGISTRY/rdmawatch
#
# It needs Kubernetes 1.30, and a namespace at the privileged Pod Security level. Each value says what it takes.

# A privileged container with the node's /dev. Its process is not root, and holds only IPC_LOCK.
# With a shared RDMA device plugin, mode=devicePlugin needs no privileged container.
mode: privileged

# Short transfers between idle nodes, over links that other nodes' jobs use.
peers:
  bulk: true

# An init container, as root with CAP_SYS_ADMIN.
pcieSettings:
  enabled: true

# A sidecar that runs as root and has no listener.
gather:
  transceivers: true  # CAP_NET_ADMIN
  kernelLog: true     # CAP_SYSLOG
  lldp: true          # CAP_NET_RAW
  workloads: true     # hostPID, and the node's /var/log/pods
  ibSwitch: true      # makes the sidecar privileged; turn it off if you have no InfiniBand

# A sidecar whose token may set a condition of its own Node, and the folder /var/lib/rdmawatch-pod on the node.
# It never cordons.
nodeCondition:
  enabled: true

# Made if the cluster has the Prometheus Operator, with the labels that its Prometheus and Alertmanager select by.
podMonitor:
  enabled: auto
prometheusRule:
  enabled: auto
alertmanagerConfig:
  enabled: auto

dashboards:
  enabled: true
