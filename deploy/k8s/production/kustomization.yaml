# Five voters on five hosts, which outlive the loss of any two nodes. Set the image, and size the nodes for your graphs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
images:
  - {name: lent, newName: registry.example.com/lent, newTag: v0.1.0}
patches:
  - path: voters.yaml
  - target: {kind: StatefulSet}
    patch: |-
      - op: replace
        path: /spec/minReadySeconds
        value: 30
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value:
          requests: {cpu: "8", memory: 16Gi}
          limits: {cpu: "8", memory: 16Gi}
      - op: replace
        path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage
        value: 200Gi
