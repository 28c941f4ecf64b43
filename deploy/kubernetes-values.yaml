# Helm values for JupyterHub on Kubernetes (the jupyterhub/jupyterhub chart).
# UNTESTED: these values have not been applied to a cluster. See docs/deploy.md.

singleuser:
  image:
    # Built from deploy/Dockerfile and pushed to your registry.
    name: registry.example.com/kern-kernel
    tag: latest
  cmd: jupyterhub-singleuser
  uid: 1000
  # The pod gets a user namespace of its own, which Kubernetes requires for an unmasked /proc.
  extraPodConfig:
    hostUsers: false
  storage:
    homeMountPath: /home/jovyan/work
  # A pod's cgroup is not delegated, so the watchdog holds each kernel to its limit and this is
  # the hard cap behind it.
  memory:
    limit: 6G
  extraEnv:
    KERN_KERNEL_MEMORY: 4g

hub:
  config:
    KubeSpawner:
      container_security_context:
        runAsUser: 1000
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
        # Linux lets a box mount its own /proc only if nothing covers parts of the pod's.
        procMount: Unmasked
        # The runtimes' default profiles forbid new namespaces and mounts.
        seccompProfile:
          type: Unconfined
        appArmorProfile:
          type: Unconfined
