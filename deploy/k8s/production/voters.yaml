apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lent-voter
spec:
  replicas: 5
  template:
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/component: voter
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: voter
      containers:
        - name: node
          env:
            - name: LENT_PEERS
              value: lent-voter-0.lent-nodes:4710,lent-voter-1.lent-nodes:4710,lent-voter-2.lent-nodes:4710,lent-voter-3.lent-nodes:4710,lent-voter-4.lent-nodes:4710
