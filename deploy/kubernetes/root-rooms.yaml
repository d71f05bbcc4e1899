# Where Harbor tasks run, as root in their own images. Put nothing else in this namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: bashpar-root-rooms
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: bashpar-root-rooms
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# Rooms. A pod that would pass a quota waits, and its run's clock stops.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: playing
  namespace: bashpar-root-rooms
spec:
  scopes: [NotTerminating]
  hard:
    pods: "120"
    limits.memory: 64Gi
---
# Verifiers and canaries. With a quota of their own, the runs that fill the one above can
# always finish.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: judging
  namespace: bashpar-root-rooms
spec:
  scopes: [Terminating]
  hard:
    pods: "48"
    limits.memory: 48Gi
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: rooms
  namespace: bashpar-root-rooms
spec:
  hard:
    persistentvolumeclaims: "0"
    services: "0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: manager
  namespace: bashpar-root-rooms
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
  namespace: bashpar-root-rooms
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: manager
subjects:
  - kind: ServiceAccount
    name: manager
    namespace: bashpar
