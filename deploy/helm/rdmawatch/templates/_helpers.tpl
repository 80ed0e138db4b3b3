{{/* Short enough for a suffix, and fit to be a Service's name. */}}
{{- define "rdmawatch.name" -}}
{{- $release := .Release.Name | replace "." "-" -}}
{{- $name := regexMatch "^([a-z].*)?rdmawatch" $release | ternary $release (print "rdmawatch-" $release) -}}
{{- .Values.fullnameOverride | default $name | trunc 50 | trimAll "-" -}}
{{- end -}}

{{- define "rdmawatch.selector" -}}
app.kubernetes.io/name: rdmawatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "rdmawatch.labels" -}}
{{ include "rdmawatch.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Takes the context, a suffix for the name, and further labels. */}}
{{- define "rdmawatch.metadata" -}}
{{- $ := index . 0 -}}
name: {{ include "rdmawatch.name" $ }}{{ index . 1 }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- merge (include "rdmawatch.labels" $ | fromYaml) (index . 2 | default dict) | toYaml | nindent 2 }}
{{- end -}}

{{- define "rdmawatch.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* Not empty if nodes probe each other. */}}
{{- define "rdmawatch.peers" -}}
{{- if and .Values.peers.enabled (ne .Values.mode "passive") }}true{{ end -}}
{{- end -}}

{{- define "rdmawatch.mountSys" -}}
- name: sys
  mountPath: /host/sys
  readOnly: true
  {{- if semverCompare ">=1.31.0-0" .Capabilities.KubeVersion.Version }}
  recursiveReadOnly: IfPossible
  {{- end }}
{{- end -}}

{{/* A web configuration guards the health routes too, and the kubelet has no password or certificate. */}}
{{- define "rdmawatch.check" -}}
{{- if (index . 0).Values.web.existingSecret -}}
tcpSocket: {port: metrics}
{{- else -}}
httpGet: {port: metrics, path: {{ index . 1 }}}
{{- end }}
timeoutSeconds: 10
{{- end -}}

{{- define "rdmawatch.conditionType" -}}
{{- .Values.nodeCondition.type | default "RDMAFault" -}}
{{- end -}}
