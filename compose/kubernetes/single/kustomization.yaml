# One fleet, with its embedded NATS on a volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, volume.yaml]
configMapGenerator:
  - {name: overstory, namespace: overstory, literals: ["fleet.yaml={}"]}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: overstory, namespace: overstory}
      spec:
        template:
          spec:
            volumes:
              - {name: data, emptyDir: null, persistentVolumeClaim: {claimName: overstory}}
