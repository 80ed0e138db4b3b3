global:
  scrape_interval: 30s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # The rules look for "rdmawatch" in the job's name.
  - job_name: rdmawatch
    file_sd_configs:
      - files: [targets/nodes.yml]
