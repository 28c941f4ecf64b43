apiVersion: v2
name: kern-kernel
description: Sandboxes for notebooks and agents, on many machines behind one address
version: 0.1.0
appVersion: "0.1.0"
# User namespaces for pods are on by default from here.
kubeVersion: ">=1.33.0-0"
