apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rdmawatch.metadata" (list . "" nil) | nindent 2 }}
data:
  rdmawatch.yml: |
    {{- .Values.config | default dict | toYaml | nindent 4 }}
