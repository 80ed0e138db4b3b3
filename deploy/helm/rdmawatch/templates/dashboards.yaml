{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
{{- $metadata := include "rdmawatch.metadata" (list $ (print "-" (base $path | trimSuffix ".json")) $.Values.dashboards.labels) | fromYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- with $.Values.dashboards.namespace }}{{ $metadata = set $metadata "namespace" . }}{{ end }}
  {{- with $.Values.dashboards.annotations }}{{ $metadata = set $metadata "annotations" . }}{{ end }}
  {{- toYaml $metadata | nindent 2 }}
data:
  rdmawatch-{{ base $path }}: |
    {{- $.Files.Get $path | trim | nindent 4 }}
{{- end }}
{{- end }}
