{{/*
Takes the context and a key of the values, like podMonitor. Empty if that object is not to be made, and otherwise
YAML with its `labels`. With `enabled: auto` the cluster is asked for the operator, and for the labels it selects by.
*/}}
{{- define "rdmawatch.operatorObject" -}}
{{- $ := first . -}}
{{- $values := get $.Values (last .) | default dict -}}
{{- $labels := $values.labels | default dict | deepCopy -}}
{{- $kind := get (dict
  "podMonitor" (list "v1/PodMonitor" "Prometheus" "podMonitorSelector")
  "prometheusRule" (list "v1/PrometheusRule" "Prometheus" "ruleSelector")
  "alertmanagerConfig" (list "v1alpha1/AlertmanagerConfig" "Alertmanager" "alertmanagerConfigSelector")) (last .) -}}
{{- $made := $values.enabled -}}
{{- if eq (toString $made) "auto" -}}
  {{- $made = $.Capabilities.APIVersions.Has (print "monitoring.coreos.com/" (first $kind)) -}}
  {{- if $.Capabilities.APIVersions.Has (print "monitoring.coreos.com/v1/" (index $kind 1)) -}}
    {{- range (lookup "monitoring.coreos.com/v1" (index $kind 1) "" "").items -}}
      {{- $labels = merge $labels (get (get (.spec | default dict) (last $kind) | default dict) "matchLabels" | default dict) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if $made }}{{ dict "labels" $labels | toYaml }}{{ end -}}
{{- end -}}
