# Prometheus, Alertmanager and Grafana with the rules and dashboards loaded, on this host's loopback.
# List your nodes in prometheus/targets/nodes.yml, run `docker compose up`, and open http://localhost:3000.
name: rdmawatch

services:
  prometheus:
    image: prom/prometheus:v2.53.4
    ports: ["127.0.0.1:9090:9090"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/rdmawatch/fleet.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/rdmawatch:ro
    restart: unless-stopped

volumes:
  prometheus:
  alertmanager:
