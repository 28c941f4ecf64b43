{{/* Each of these takes (list $ ROLE), where ROLE is "worker" or "router". */}}

{{- define "kern-kernel.name" -}}
{{- $release := (first .).Release.Name }}
{{- if not (regexMatch "^[a-z][-a-z0-9]{0,44}$" $release) }}
{{- fail "The release's name must begin with a letter, and have no dot and at most 45 characters, since services and pods are named after it." }}
{{- end }}
{{- $release }}-{{ last . }}
{{- end }}

{{- define "kern-kernel.selector" -}}
app.kubernetes.io/name: kern-kernel
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "kern-kernel.metadata" -}}
name: {{ include "kern-kernel.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "kern-kernel.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* Under autoscaling the present number stands: dropping the field would reset it to 1. */}}
{{- define "kern-kernel.replicas" -}}
{{- $own := get (first .).Values (last .) }}
{{- if $own.autoscaling.enabled }}
{{- $present := lookup "apps/v1" (include "kern-kernel.kind" .) (first .).Release.Namespace (include "kern-kernel.name" .) }}
{{- with $present }}replicas: {{ .spec.replicas }}{{ end }}
{{- else }}replicas: {{ $own.replicas }}
{{- end }}
{{- end }}

{{- define "kern-kernel.kind" -}}
{{- eq (last .) "worker" | ternary "StatefulSet" "Deployment" }}
{{- end }}

{{- define "kern-kernel.secret" -}}
{{- (first .).Values.tokens.secret | default (first .).Release.Name | quote }}
{{- end }}

{{/* What the pods of both roles have. */}}
{{- define "kern-kernel.pod" -}}
{{- $values := (first .).Values -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  # Or each start would change the mode of every sandbox's files.
  fsGroupChangePolicy: OnRootMismatch
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "kern-kernel.selector" . | nindent 8 }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
{{ pick (get $values (last .)) "nodeSelector" "tolerations" "affinity" | toYaml }}
{{- end }}

{{/* What their containers have. */}}
{{- define "kern-kernel.container" -}}
{{- $image := (first .).Values.image }}
{{- $repository := required "Set image.repository to the image that you built from deploy/Dockerfile with `--target server`." $image.repository -}}
name: {{ last . }}
image: "{{ $repository }}:{{ $image.tag | default (first .).Chart.AppVersion }}"
imagePullPolicy: {{ $image.pullPolicy }}
ports:
  - { name: http, containerPort: 8888 }
resources: {{ toJson (get (first .).Values (last .)).resources }}
# A set-up command runs before the first answer.
startupProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 600
# A restart costs every variable, so a busy server is given time.
livenessProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 20
  timeoutSeconds: 15
  failureThreshold: 6
{{- end }}

{{- define "kern-kernel.token" -}}
- name: KERN_KERNEL_TOKEN
  valueFrom:
    secretKeyRef: { name: {{ include "kern-kernel.secret" . }}, key: token }
{{- end }}

{{- define "kern-kernel.tokensVolume" -}}
- name: tokens
  secret:
    secretName: {{ include "kern-kernel.secret" . }}
    defaultMode: 0440
    items: [{ key: tokens, path: tokens }]
{{- end }}
