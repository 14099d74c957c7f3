# The namespace of SAG's workspaces, and the least rights that SAG needs in it. Keep nothing else
# in this namespace: whoever may create Pods there can read its Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: sag
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sag, namespace: sag}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: sag, namespace: sag}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, watch, delete]
  # A WebSocket starts with GET. Newer API servers also check create.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    resourceNames: [sag-cache]
    verbs: [get]
  # A policy is owned by its Pod, and the cluster deletes it.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sag, namespace: sag}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sag}
subjects:
  - {kind: ServiceAccount, name: sag, namespace: sag}
---
# A new Pod may start before the network plugin has handled its own policy. This one closes it until then.
# It leaves out other Pods, such as one that SAG itself runs in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: default-deny, namespace: sag}
spec:
  podSelector:
    matchExpressions: [{key: sag.role, operator: Exists}]
  policyTypes: [Ingress, Egress]
