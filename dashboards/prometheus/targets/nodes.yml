# One entry for each node. Prometheus reads changes by itself.
- targets:
    - host.docker.internal:14791
