{{- if .Values.prometheusRule.enabled }}
{{- $rules := .Files.Get "files/rules.yml" | required "files/rules.yml links to dashboards/; use the chart from a checkout, or `helm package` it there" }}
{{- with .Values.prometheusRule.docsUrl }}
{{- $rules = replace "https://example.com/rdmawatch/docs" (trimSuffix "/" .) $rules }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rdmawatch.metadata" (list . "" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- $rules | trim | nindent 2 }}
{{- end }}
