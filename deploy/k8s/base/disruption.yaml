# One budget for voters and workers, since any node may have a copy of a checkpoint.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lent-nodes
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: lent-node
