{{- range list "worker" "router" }}
{{- $role := list $ . }}
{{- $scaling := (get $.Values .).autoscaling }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "kern-kernel.metadata" $role | nindent 2 }}
spec:
  maxUnavailable: 1
  # A pod that cannot become ready must not hold up its node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "kern-kernel.selector" $role | nindent 6 }}
{{- if $scaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "kern-kernel.metadata" $role | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: {{ include "kern-kernel.kind" $role }}
    name: {{ include "kern-kernel.name" $role }}
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    {{- range $resource, $percent := $scaling.targets }}
    - type: Resource
      resource:
        name: {{ $resource }}
        target: { type: Utilization, averageUtilization: {{ $percent }} }
    {{- end }}
  {{- with $scaling.behavior }}
  behavior: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
