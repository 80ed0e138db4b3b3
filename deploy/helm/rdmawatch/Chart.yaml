apiVersion: v2
name: rdmawatch
description: Prometheus exporter and health monitor for InfiniBand and RoCE
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.25.0-0"
keywords: [rdma, infiniband, roce, prometheus, monitoring]
