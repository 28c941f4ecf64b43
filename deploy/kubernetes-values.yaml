# Helm values for JupyterHub on Kubernetes. See docs/deploy.md.
#
#   helm upgrade --install hub jupyterhub/jupyterhub --version 4.4.0 --values deploy/kubernetes-values.yaml
#
# That chart has JupyterHub 5.5.0, as the image does. For another, build with --build-arg JUPYTERHUB_VERSION.

singleuser:
  image:
    # Built from deploy/Dockerfile and pushed to your registry.
    name: registry.example.com/kern-notebook
    tag: "0.1.0"
  cmd: jupyterhub-singleuser
  uid: 1000
  # The pod gets a user namespace of its own, which Kubernetes requires for an unmasked /proc.
  extraPodConfig:
    hostUsers: false
  storage:
    homeMountPath: /home/jovyan/work
  # Past the pod's limit, the system ends the server and every kernel. So it holds JupyterLab's 1G and
  # five kernels that are each at their own limit. Raise the two together.
  memory:
    limit: 6G
  extraEnv:
    KERN_KERNEL_MEMORY: 1g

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
