{{- $role := list . "worker" }}
{{- $worker := .Values.worker }}
{{- $service := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $hosts := concat (list .Release.Name $service (print $service ".svc") (print $service ".svc.cluster.local")) .Values.hosts }}
{{- if not (dig "limits" "memory" "" $worker.resources) }}
{{- fail "Set worker.resources.limits.memory. A worker goes by it to tell when it is full." }}
{{- end }}
{{- range list "listen" "state-dir" "token" "tokens" "drain" "handover" "allow-host" "tls-cert" "tls-key" }}
{{- if hasKey $worker.flags . }}
{{- fail (printf "worker.flags cannot have %s. See tokens, hosts, worker.drainSeconds and worker.handoverSeconds in values.yaml; TLS ends at your Ingress." .) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: Service
metadata: {{- include "kern-kernel.metadata" $role | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "kern-kernel.selector" $role | nindent 4 }}
  ports:
    - { name: http, port: 8888, targetPort: http }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "kern-kernel.metadata" $role | nindent 2 }}
spec:
  {{ include "kern-kernel.replicas" $role }}
  serviceName: {{ include "kern-kernel.name" $role }}
  podManagementPolicy: Parallel
  # If a handover runs out of time, the rest of the sandboxes are still on the volume.
  persistentVolumeClaimRetentionPolicy: { whenScaled: Retain, whenDeleted: Retain }
  selector:
    matchLabels: {{- include "kern-kernel.selector" $role | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kern-kernel.selector" $role | nindent 8 }}
      annotations: {{ toJson $worker.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      hostUsers: {{ $worker.hostUsers }}
      {{- with $worker.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      # A worker first waits up to 10 s to hear whether it is retired.
      terminationGracePeriodSeconds: {{ add 30 $worker.handoverSeconds $worker.drainSeconds }}
      {{- include "kern-kernel.pod" $role | nindent 6 }}
      containers:
        - {{- include "kern-kernel.container" $role | nindent 10 }}
          args:
            - kern-kernel
            - serve
            - --listen=0.0.0.0:8888
            - --state-dir=/data/state
            - --drain={{ $worker.drainSeconds }}s
            - --handover={{ $worker.handoverSeconds }}s
            - {{ print "--allow-host=" (join "," $hosts) | quote }}
            {{- if .Values.tokens.users }}
            - --tokens=/secrets/tokens
            {{- end }}
            {{- range $name, $value := $worker.flags }}
            {{- range kindIs "slice" $value | ternary $value (list $value) }}
            - {{ printf "--%s=%s" $name (kindIs "string" . | ternary . (toJson .)) | quote }}
            {{- end }}
            {{- end }}
          env:
            {{- include "kern-kernel.token" $role | nindent 12 }}
            {{- with $worker.env }}{{ toYaml . | nindent 12 }}{{ end }}
          securityContext: {{- toYaml $worker.securityContext | nindent 12 }}
          # A full worker stays ready: it serves what it holds, and must not use up the disruption budget.
          readinessProbe:
            httpGet: { path: "/readyz?full=ok", port: http }
            periodSeconds: 5
            timeoutSeconds: 10
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: home, mountPath: /home/jovyan }
            - { name: tmp, mountPath: /tmp }
            {{- if .Values.tokens.users }}
            - { name: tokens, mountPath: /secrets, readOnly: true }
            {{- end }}
          workingDir: /
      volumes:
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
        {{- if .Values.tokens.users }}
        {{- include "kern-kernel.tokensVolume" $role | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $worker.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: { storage: {{ $worker.storage.size }} }
