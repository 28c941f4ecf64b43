image:
  # Required: deploy/Dockerfile's `server` target, pushed to your registry.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

tokens:
  # The Secret whose key `token` is the operator's token. Default: the release's name.
  secret: ""
  # Whether it also has the key `tokens`, with a line "NAME TOKEN" for each user.
  users: false

# Further names by which clients reach the service, such as an Ingress's host.
hosts: []

service:
  type: ClusterIP
  port: 8888
  annotations: {}

worker:
  replicas: 2
  # Any flag of `kern-kernel serve`, by its name. A list repeats the flag.
  # With tokens.users, user-kernels (default: half of max-kernels) and user-sandboxes count over all workers.
  flags:
    engine: builtin
    memory: 1g
    max-kernels: 1000
  # Variables, in a container's form.
  env: []
  # The request for memory defaults to the limit, which a worker fills to 80%.
  resources:
    requests: { cpu: "1" }
    limits: { memory: 8Gi }
  # The volume's file system must support idmapped mounts, as ext4, XFS and Btrfs do. NFS does not.
  storage:
    size: 50Gi
    className: ""
  # How long a worker that stops lets running cells go on.
  drainSeconds: 30
  # How long a worker that is retired may take to move its sandboxes to the others.
  handoverSeconds: 600
  # For a VM around each worker, such as Kata's.
  runtimeClassName: ""
  # Kubernetes allows an unmasked /proc only in a pod with a user namespace of its own.
  hostUsers: false
  securityContext:
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: { drop: [ALL] }
    # Linux lets a box mount its own /proc only if nothing covers parts of the pod's.
    procMount: Unmasked
    # The default profiles forbid namespaces and mounts. With deploy/seccomp.json on each node,
    # use {type: Localhost, localhostProfile: kern-kernel.json}.
    seccompProfile: { type: Unconfined }
    appArmorProfile: { type: Unconfined }
  # It needs metrics-server. The targets are percentages of the requests.
  # To set replicas again after it, or after `kubectl scale`, Helm 4 needs --force-conflicts.
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targets: { cpu: 80, memory: 60 }
    # A sandbox that moves loses its variables, so workers are retired slowly.
    behavior:
      scaleDown:
        stabilizationWindowSeconds: 1800
        policies: [{ type: Pods, value: 1, periodSeconds: 900 }]
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

router:
  replicas: 2
  env: []
  resources:
    requests: { cpu: 250m, memory: 128Mi }
    # A router that starts takes 10 kB for each sandbox.
    limits: { memory: 2Gi }
  # How long a router that stops lets requests go on.
  drainSeconds: 30
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targets: { cpu: 80 }
    behavior: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Only routers reach workers. It takes a network plugin that enforces policies.
networkPolicy:
  enabled: true
  # Who may reach the routers, as a rule's `from`. Default: the pods of this namespace.
  clients:
    - podSelector: {}
  # Where workers may connect, as `egress` rules. The grants `connect` and `install` need some, with DNS.
  workerEgress: []
