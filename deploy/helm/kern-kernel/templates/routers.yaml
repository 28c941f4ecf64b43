{{- $role := list . "router" }}
{{- $router := .Values.router }}
{{- $name := include "kern-kernel.name" $role }}
{{- $workers := include "kern-kernel.name" (list . "worker") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "kern-kernel.selector" $role | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "kern-kernel.selector" $role | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "kern-kernel.metadata" $role | nindent 2 }}
spec:
  {{ include "kern-kernel.replicas" $role }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- include "kern-kernel.selector" $role | nindent 6 }}
  template:
    metadata:
      labels: {{- include "kern-kernel.selector" $role | nindent 8 }}
      annotations: {{ toJson $router.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      terminationGracePeriodSeconds: {{ add 20 $router.drainSeconds }}
      {{- include "kern-kernel.pod" $role | nindent 6 }}
      containers:
        - {{- include "kern-kernel.container" $role | nindent 10 }}
          args: [kern-router]
          # Variables and not flags, so that `kubectl exec ... kern-router forget` has them too.
          env:
            {{- include "kern-kernel.token" $role | nindent 12 }}
            - { name: KERN_ROUTER_LISTEN, value: "0.0.0.0:8888" }
            - { name: KERN_ROUTER_KUBERNETES_SERVICE, value: {{ $workers }} }
            - { name: KERN_ROUTER_DRAIN, value: {{ $router.drainSeconds }}s }
            {{- if .Values.tokens.users }}
            - { name: KERN_ROUTER_TOKENS, value: /secrets/tokens }
            {{- end }}
            {{- with $router.env }}{{ toYaml . | nindent 12 }}{{ end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 10
          # The nodes need a moment to stop sending it connections.
          lifecycle:
            preStop:
              sleep: { seconds: 10 }
      {{- if .Values.tokens.users }}
          volumeMounts:
            - { name: tokens, mountPath: /secrets, readOnly: true }
      volumes: {{- include "kern-kernel.tokensVolume" $role | nindent 8 }}
      {{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kern-kernel.metadata" $role | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "kern-kernel.metadata" $role | nindent 2 }}
rules:
  # Where the workers are.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  # Which worker has each sandbox.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  # Whether a worker that stops is retired.
  - apiGroups: [apps]
    resources: [statefulsets/scale]
    resourceNames: [{{ $workers }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "kern-kernel.metadata" $role | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }} }
