{{- if (.Values.nodeCondition | default dict).enabled }}
{{- $name := include "rdmawatch.name" . }}
{{- /* Outside the release's namespace, a name must tell releases apart. */}}
{{- $wide := printf "%s.%s" $name .Release.Namespace }}
{{- $type := include "rdmawatch.conditionType" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rdmawatch.metadata" (list . "" nil) | nindent 2 }}
automountServiceAccountToken: false
{{- /* A Node's events are kept in the default namespace. */}}
{{- range $kind, $rule := dict
  "ClusterRole" (dict "resources" (list "nodes/status") "verbs" (list "get" "patch"))
  "Role" (dict "resources" (list "events") "verbs" (list "create")) }}
{{- $metadata := dict "name" $wide "labels" (include "rdmawatch.labels" $ | fromYaml) }}
{{- if eq $kind "Role" }}{{ $_ := set $metadata "namespace" "default" }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules: [{{ set $rule "apiGroups" (list "") | toJson }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $wide }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}]
{{- end }}
---
# A role cannot say "its own node" or "one condition". The pod's token names its node, and this holds it to that.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $wide }}
  labels:
    {{- include "rdmawatch.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events]}
  matchConditions:
    - name: rdmawatch
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: own
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - {name: isEvent, expression: "request.resource.resource == 'events'"}
    - {name: now, expression: dyn(object)}
    - {name: before, expression: dyn(oldObject)}
  validations:
    - message: rdmawatch may speak only for the node that it runs on
      expression: >-
        variables.isEvent
        ? variables.now.involvedObject.kind == 'Node' && variables.now.involvedObject.name in variables.own
        : request.name in variables.own
    - message: rdmawatch may change nothing but its own condition
      expression: >-
        variables.isEvent || ['metadata', 'spec', 'status'].all(part,
        [variables.now[part], variables.before[part]].all(fields, fields.all(field,
        field in ['conditions', 'managedFields'] || variables.now[part][?field] == variables.before[part][?field])))
        && variables.now.status.?conditions.orValue([]).filter(each, each.type != '{{ $type }}')
        == variables.before.status.?conditions.orValue([]).filter(each, each.type != '{{ $type }}')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $wide }}
  labels:
    {{- include "rdmawatch.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $wide }}
  validationActions: [Deny]
{{- end }}
