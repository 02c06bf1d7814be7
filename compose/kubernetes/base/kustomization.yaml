# What ../single and ../standby share. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [agents.yaml, fleet.yaml]
configurations: [images.yaml]
