# Gives each node its name. Nodes are ready only once they have elected a leader, so they must find each other before.
apiVersion: v1
kind: Service
metadata:
  name: lent-nodes
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: lent-node
  ports:
    - {name: routes, port: 4711}
    - {name: raft, port: 4712}
    - {name: http, port: 4713}
---
# What clients dial. Any node that is ready serves them.
apiVersion: v1
kind: Service
metadata:
  name: lent
spec:
  selector:
    app.kubernetes.io/name: lent-node
  ports:
    - {name: clients, port: 4710}
