{{- if (.Values.alertmanagerConfig | default dict).enabled -}}
apiVersion: monitoring.coreos.com/v1alpha1
kind: AlertmanagerConfig
metadata:
  {{- include "rdmawatch.metadata" (list . "" .Values.alertmanagerConfig.labels) | nindent 2 }}
spec:
  inhibitRules:
    {{- range (include "rdmawatch.generated" . | fromYaml).inhibitions }}
    - sourceMatch: [{name: alertname, matchType: "=~", value: {{ quote .sources }}}]
      targetMatch: [{name: alertname, matchType: "=~", value: {{ quote .targets }}}]
      equal: {{ toJson .equal }}
    {{- end }}
{{- end }}
