{{- if and (include "rdmawatch.peers" .) (not .Values.peers.existingSecret) }}
{{- $name := print (include "rdmawatch.name" .) "-peers" }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace $name }}
{{- /* A cluster answers a listing even when it has nothing to list. Without one, every lookup is empty. */}}
{{- if and (not $kept) (not (lookup "v1" "Secret" .Release.Namespace "")) }}
{{- fail (printf "without a cluster to keep it in, a generated secret would change at every render and end up in git. Make one with `kubectl -n %s create secret generic %s --from-file=%s=<(openssl rand -hex 32)`, and set peers.existingSecret=%s" .Release.Namespace $name .Values.peers.secretKey $name) }}
{{- end -}}
apiVersion: v1
kind: Secret
metadata:
  {{- include "rdmawatch.metadata" (list . "-peers" nil) | nindent 2 }}
  annotations:
    # Or naming this Secret as peers.existingSecret would delete it.
    helm.sh/resource-policy: keep
type: Opaque
data:
  {{ quote .Values.peers.secretKey }}: {{ dig "data" .Values.peers.secretKey "" $kept | default (randAlphaNum 64 | b64enc) | quote }}
{{- end }}
