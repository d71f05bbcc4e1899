# Where entrants' code runs. Put nothing else in this namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: bashpar-rooms
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: bashpar-rooms
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# A pod that would pass the quota voids its run, so keep the quota above what the managers'
# BASHPAR_MAX_LIVE_RUNS can ask for. docs/operations.md has the sum.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: rooms
  namespace: bashpar-rooms
spec:
  hard:
    pods: "120"
    limits.memory: 64Gi
    persistentvolumeclaims: "0"
    services: "0"
---
# No pods/log and no pods/exec: a pod's log holds all that its wrapper has said.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: manager
  namespace: bashpar-rooms
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [pods/attach]
    verbs: [create, get]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: manager
  namespace: bashpar-rooms
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: manager
subjects:
  - kind: ServiceAccount
    name: manager
    namespace: bashpar
