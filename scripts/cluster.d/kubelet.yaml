apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
featureGates: {KubeletInUserNamespace: true}
containerRuntimeEndpoint: unix://$STATE/containerd.sock
authentication: {x509: {clientCAFile: $STATE/ca.crt}}
tlsCertFile: $STATE/server.crt
tlsPrivateKeyFile: $STATE/server.key
cgroupDriver: cgroupfs
cgroupRoot: /$CGROUP
failCgroupV1: false
failSwapOn: false
# Root may lack CAP_SYS_RESOURCE, which other values of these two would need.
oomScoreAdj: 0
maxOpenFiles: $OPEN_FILES
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: $STATE/volume-plugins
podLogsDir: $STATE/pod-logs
nodeStatusUpdateFrequency: 2s
imageGCHighThresholdPercent: 100  # A collected image couldn't be pulled again.
evictionHard: {memory.available: 100Mi}
# The two settings that docs/kubernetes.md asks of a real node.
podPidsLimit: 512
singleProcessOOMKill: true
