# A drain evicts a standby, and waits at the active fleet, the only one that is ready.
# Delete that pod once a standby runs on another node.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: overstory, namespace: overstory}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: overstory}
