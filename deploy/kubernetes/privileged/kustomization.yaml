# Generated from the Helm chart by ./run manifests. Change it with an overlay.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [rdmawatch.yaml]
