{{- $object := include "rdmawatch.operatorObject" (list . "prometheusRule") | fromYaml }}
{{- if $object }}
{{- $values := .Values.prometheusRule }}
{{- $generated := include "rdmawatch.tuned" . | fromYaml }}
{{- $common := $values.alertLabels | default dict }}
{{- if include "rdmawatch.operatorObject" (list . "alertmanagerConfig") }}
{{- /* The operator holds an AlertmanagerConfig to the alerts of its own namespace. */}}
{{- $common = merge (dict "namespace" .Release.Namespace) $common }}
{{- end }}
{{- $known := dict }}
{{- range $group := $generated.groups }}
  {{- $kept := list }}
  {{- range $rule := $group.rules }}
    {{- $own := get ($values.alerts | default dict) ($rule.alert | default "") | default dict }}
    {{- if $rule.alert }}
      {{- $_ := set $known $rule.alert true }}
      {{- $_ := set $rule "labels" (mergeOverwrite $rule.labels $common ($own.labels | default dict) (pick $own "severity")) }}
      {{- with $own.for }}
        {{- $_ := set $rule.annotations "summary" (replace (printf "for %s or more" $rule.for) (printf "for %s or more" .) $rule.annotations.summary) }}
        {{- $_ := set $rule "for" . }}
      {{- end }}
      {{- with $values.grafanaUrl }}
        {{- $_ := set $rule.annotations "dashboard_url" (replace $generated.grafanaUrl (trimSuffix "/" .) $rule.annotations.dashboard_url) }}
      {{- end }}
      {{- with $values.docsUrl }}
        {{- $_ := set $rule.annotations "runbook_url" (replace $generated.docsUrl (trimSuffix "/" .) $rule.annotations.runbook_url) }}
      {{- end }}
    {{- end }}
    {{- if dig "enabled" true $own }}{{ $kept = append $kept $rule }}{{ end }}
  {{- end }}
  {{- $_ := set $group "rules" $kept }}
{{- end }}
{{- range $name, $own := $values.alerts }}
  {{- if not (hasKey $known $name) }}
    {{- fail (printf "prometheusRule.alerts.%s is no alert; they are: %s" $name (keys $known | sortAlpha | join ", ")) }}
  {{- end }}
  {{- if and (hasKey $own "threshold") (not (hasKey $generated.tunables $name)) }}
    {{- fail (printf "prometheusRule.alerts.%s has no threshold of its own; those of the exporter's findings are in config.thresholds" $name) }}
  {{- end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rdmawatch.metadata" (list . "" $object.labels) | nindent 2 }}
spec:
  {{- pick $generated "groups" | toYaml | nindent 2 }}
{{- end }}
