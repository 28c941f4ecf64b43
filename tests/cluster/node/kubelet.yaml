apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDNS: [10.77.0.1]
clusterDomain: cluster.local
# Only the API server has a certificate, and nothing else is on this network.
authentication:
  anonymous: { enabled: false }
  webhook: { enabled: false }
  x509: { clientCAFile: /etc/node/ca.crt }
authorization: { mode: AlwaysAllow }
tlsCertFile: /etc/node/admin.crt
tlsPrivateKeyFile: /etc/node/admin.key
makeIPTablesUtilChains: false
# The images cannot be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: { memory.available: 50Mi }
# These walk the disk, which is slow under emulation.
localStorageCapacityIsolation: false
volumeStatsAggPeriod: -1s
