# Nodes that join later. They have no replicas here, so that an apply leaves what `kubectl scale` has set. node.yaml has the rest.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lent-worker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: lent-node
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
    spec:
      containers:
        - name: node
          env:
            - name: LENT_JOIN
              value: lent-voter-0.lent-nodes:4710,lent-voter-1.lent-nodes:4710,lent-voter-2.lent-nodes:4710
