apiVersion: 1

providers:
  - name: rdmawatch
    folder: RDMA
    type: file
    options:
      path: /etc/grafana/rdmawatch
