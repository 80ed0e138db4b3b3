{{- $object := include "rdmawatch.operatorObject" (list . "podMonitor") | fromYaml }}
{{- if $object }}
{{- $endpoint := .Values.podMonitor.endpoint | default dict | deepCopy }}
{{- if .Values.podMonitor.keepOnlyUsed }}
{{- $keep := dict "action" "keep" "sourceLabels" (list "__name__") "regex" (include "rdmawatch.generated" . | fromYaml).usedMetrics }}
{{- $_ := set $endpoint "metricRelabelings" (prepend ($endpoint.metricRelabelings | default list) $keep) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "rdmawatch.metadata" (list . "" $object.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "rdmawatch.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      {{- if not (hasKey $endpoint "honorLabels") }}
      # Or a workload's namespace would give way to that of rdmawatch's own pod.
      honorLabels: true
      {{- end }}
      {{- with omit $endpoint "port" "relabelings" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      # The rules look for this job, and keep each history by instance. A new pod continues the old one's series.
      relabelings:
        - {action: replace, targetLabel: job, replacement: rdmawatch}
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_node_name]}
        - {action: labeldrop, regex: pod}
        {{- with $endpoint.relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
