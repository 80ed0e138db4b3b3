{{- $object := include "rdmawatch.operatorObject" (list . "alertmanagerConfig") | fromYaml }}
{{- if $object -}}
apiVersion: monitoring.coreos.com/v1alpha1
kind: AlertmanagerConfig
metadata:
  {{- include "rdmawatch.metadata" (list . "" $object.labels) | nindent 2 }}
spec:
  inhibitRules:
    {{- range (include "rdmawatch.generated" . | fromYaml).inhibitions }}
    - sourceMatch: [{name: alertname, matchType: "=~", value: {{ quote .sources }}}]
      targetMatch: [{name: alertname, matchType: "=~", value: {{ quote .targets }}}]
      equal: {{ toJson .equal }}
    {{- end }}
{{- end }}
