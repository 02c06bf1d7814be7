apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: overstory, namespace: overstory}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
