# A Job that solves a model on the cluster. Give it the image of the nodes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lent
resources:
  - job.yaml
images:
  - {name: lent, newName: lent, newTag: dev}
configMapGenerator:
  - name: lent-example
    files: [magnet.yaml]
