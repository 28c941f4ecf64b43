{{- if .Values.networkPolicy.enabled }}
{{- $workers := list . "worker" }}
{{- $routers := list . "router" }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "kern-kernel.metadata" $workers | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "kern-kernel.selector" $workers | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{ port: 8888 }]
      from:
        - podSelector:
            matchLabels: {{- include "kern-kernel.selector" $routers | nindent 14 }}
  {{- with .Values.networkPolicy.workerEgress }}
  egress: {{ toJson . }}
  {{- end }}
---
# Routers may connect anywhere, since a policy has no name for the API server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "kern-kernel.metadata" $routers | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "kern-kernel.selector" $routers | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with an empty `from` would let everyone in. */}}
  {{- with .Values.networkPolicy.clients }}
  ingress:
    - ports: [{ port: 8888 }]
      from: {{ toJson . }}
  {{- end }}
{{- end }}
