# Every section, and every way of writing a value.
web: {listen_address: "127.0.0.1:14791", config_file: web.yml}
node: {name: node1}
log: {level: warn, format: json}
scrape: {deadline: 1500ms}
compat: {node_exporter: true}
path: {sysfs: sys, procfs: proc, ethtool: ethtool}
device: {include: "^(mlx|bnxt)", exclude: 'mlx5_1\d$'}
collector:
  ethtool: {enabled: true, include: prio3, exclude: "^tx_"}
  pcie: true
  interrupts: false
  vf_counters: false
probe:
  enabled: true
  interval: 10m
  duration: 20ms
  budget: 0.2%
  inhibit_file: job-running
  busy_share: 0.1
  quiet_period: 30s
  gid_index: 3
  traffic_class: 106
  service_level: 3
  partition: 0x8001
  message_rate: {queue_pairs: 2, depth: 128, post_list: 16, signal_every: 32, poll_batch: 8, wait: hybrid, inline: false}
  large: {queue_pairs: 8, depth: 4, wait: events, moderation_count: 4, moderation_microseconds: 16}
expect: {ports: 8, rate: 400Gb/s}
peer:
  secret_file: secret
  listen_address: "127.0.0.1:14792"
  hosts: [127.0.0.2, "127.0.0.3:14793"]
  dns: [localhost]
  files: [peers.json]
  count: 2
  group: rack1
  bulk: false
thresholds: {window: 1 min, hold: 120s, flaps: 3, drop_share: 1e-06, peer_share: 75%}
ports:
  - {device: mlx5_0, port: 1, rate: 12.5GB/s, up: true, fabric: storage, rail: 0}
  - {device: mlx5_1, up: false, gid_index: 1, traffic_class: 0, service_level: 0, partition: 0xffff}
