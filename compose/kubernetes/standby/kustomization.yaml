# A fleet and a standby, on a NATS cluster of yours. Their own disks are only caches.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, budget.yaml]
configMapGenerator:
  - {name: overstory, namespace: overstory, literals: ["fleet.yaml=nats: {url: 'nats://nats.nats:4222'}"]}
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: overstory, namespace: overstory}
      spec:
        replicas: 2
        progressDeadlineSeconds: 2147483647 # none, since a standby is never ready
        template:
          spec:
            affinity:
              podAntiAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - weight: 100
                    podAffinityTerm:
                      topologyKey: kubernetes.io/hostname
                      labelSelector:
                        matchLabels: {app.kubernetes.io/name: overstory}
