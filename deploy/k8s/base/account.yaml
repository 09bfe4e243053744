# A node that is told to stop reads the scale of its StatefulSet, to tell a scale-down from a restart. It may do nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lent-node
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lent-node
rules:
  - apiGroups: [apps]
    resources: [statefulsets/scale]
    resourceNames: [lent-voter, lent-worker]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lent-node
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: lent-node
subjects:
  - kind: ServiceAccount
    name: lent-node
