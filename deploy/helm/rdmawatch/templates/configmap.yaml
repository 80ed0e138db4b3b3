apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rdmawatch.metadata" (list . "" nil) | nindent 2 }}
data:
  rdmawatch.yml: |
    {{- .Values.config | default dict | toYaml | nindent 4 }}
  {{- with .Values.silences }}
  # The pods follow this file, and are not replaced for it.
  silences.yml: |
    {{- toYaml . | nindent 4 }}
  {{- end }}
