# The founders. LENT_PEERS lists each of them, so their count is set before the first start. node.yaml has the rest.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lent-voter
spec:
  replicas: 3
  selector:
    matchLabels:
      app.kubernetes.io/name: lent-node
      app.kubernetes.io/component: voter
  template:
    metadata:
      labels:
        app.kubernetes.io/component: voter
    spec:
      containers:
        - name: node
          env:
            - name: LENT_PEERS
              value: lent-voter-0.lent-nodes:4710,lent-voter-1.lent-nodes:4710,lent-voter-2.lent-nodes:4710
