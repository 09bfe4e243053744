# A lent cluster of three voters and one worker. docs/kubernetes.md has the steps, which begin with its Secret.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lent
resources:
  - namespace.yaml
  - account.yaml
  - services.yaml
  - voters.yaml
  - workers.yaml
  - disruption.yaml
  - network-policy.yaml
patches:
  - path: node.yaml
    target: {kind: StatefulSet}
