# rdmawatch's configuration. After a change:  systemctl reload rdmawatch
# Listen addresses, and turning TLS or peers on or off, need a restart instead.
# A line that starts with "#" and no space is an example: remove the "#" to use it.
# Every key is in /usr/share/doc/rdmawatch/docs/configuration.md.

#web:
#  listen_address: ":14791"
#  # TLS and passwords, in the format of Prometheus's exporters.
#  config_file: /etc/rdmawatch/web.yml

# What a healthy node has. Without it, a rail that has never been up is only a warning.
#expect:
#  ports: 8
#  rate: 400Gb/s

# Exceptions, by device.
#ports:
#  - {device: mlx5_8, rate: 100Gb/s, fabric: storage}
#  - {device: mlx5_10, role: front_end}
#  - {device: mlx5_9, up: false, nodes: "gpu[01-16]"}

# What takes a node out of service, beyond a critical fault of its own. Known faults go in silences.yml, beside
# this file; see acting.md in the manual.
#gate:
#  also: [link_below_expected, pcie_link_degraded]

probe:
  # No bulk probe runs while this file exists. /usr/share/rdmawatch/slurm/inhibit keeps it during jobs.
  inhibit_file: /run/rdmawatch/inhibit
#  # false reads counters and sends nothing.
#  enabled: true
#  interval: 5m
#  # The class that your jobs use on RoCE: DSCP x 4. Each port learns it unless it is set.
#  traffic_class: 106

# Probes between nodes. Give every node the same secret and the same list, and open TCP port 14792 between them.
# To make a secret:  openssl rand -hex 32 | install -m 640 -g rdmawatch /dev/stdin /etc/rdmawatch/secret
#peer:
#  secret_file: /etc/rdmawatch/secret
#  hosts: [node1, node2, node3]
#  # true also measures bandwidth, over links that jobs use.
#  bulk: false

# Names the switch at each InfiniBand port. The gatherer then needs root; see deploy.md in the manual.
#collector:
#  ib_switch: {enabled: true}

#log:
#  level: info
