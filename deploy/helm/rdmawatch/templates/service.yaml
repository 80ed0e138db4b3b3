{{- if and (include "rdmawatch.peers" .) (not .Values.peers.existingConfigMap) -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "rdmawatch.metadata" (list . "-peers" nil) | nindent 2 }}
spec:
  clusterIP: None
  # A dead node must stay on the list to be reported, and a flapping one must not change who probes whom.
  publishNotReadyAddresses: true
  selector:
    {{- include "rdmawatch.selector" . | nindent 4 }}
  ports:
    - {name: peers, port: {{ int .Values.peers.port }}, targetPort: peers, protocol: TCP}
{{- end }}
