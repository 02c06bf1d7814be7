# The agents have a namespace to themselves, since whoever may make a pod in one may read its secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: overstory-agents
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: overstory, namespace: overstory-agents}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, list, watch, patch, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: overstory, namespace: overstory-agents}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: overstory}
subjects:
  - {kind: ServiceAccount, name: overstory, namespace: overstory}
---
# Nothing comes in, and only the link goes out: not even DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-the-link, namespace: overstory-agents}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: overstory}
          podSelector:
            matchLabels: {app.kubernetes.io/name: overstory}
      ports:
        - {protocol: TCP, port: 7322}
