apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lent-nodes
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: lent-node
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: lent-node
      ports:
        - port: routes
        - port: raft
    # Clients in any namespace, which need client.pem too.
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              lent-client: "true"
      ports:
        - port: clients
    # /metrics asks for no credentials.
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: http
