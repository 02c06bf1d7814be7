apiVersion: v1
kind: Namespace
metadata:
  name: overstory
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: overstory, namespace: overstory}
---
# The API and the console.
apiVersion: v1
kind: Service
metadata: {name: overstory, namespace: overstory}
spec:
  selector: {app.kubernetes.io/name: overstory}
  ports:
    - {name: http, port: 8080}
---
# Running agents know the fleet by this Service's address, so do not make it anew under them.
apiVersion: v1
kind: Service
metadata: {name: overstory-link, namespace: overstory}
spec:
  selector: {app.kubernetes.io/name: overstory}
  ports:
    - {name: link, port: 7322}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: overstory, namespace: overstory}
spec:
  # A rolling update would wait for ever: a new fleet is not ready while the old one serves.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: overstory}
  template:
    metadata:
      labels: {app.kubernetes.io/name: overstory}
      annotations: {overstory.runner-image: overstory-swarm}
    spec:
      serviceAccountName: overstory
      shareProcessNamespace: true # so that the pod's first process reaps git's orphans
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534 # nobody: ssh wants a user that the image knows
        runAsGroup: 65534
        fsGroup: 65534
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fleet
          image: overstory-swarm
          command: [ov, serve]
          args:
            - --host=0.0.0.0
            - --port=8080
            - --sandbox=kubernetes
            - --namespace=overstory-agents
            - --runner-image=$(RUNNER_IMAGE)
            - --link-address=[$(OVERSTORY_LINK_SERVICE_HOST)]:7322
          env:
            - {name: HOME, value: /tmp}
            - {name: OVERSTORY_DATA, value: /data/fleet}
            - {name: OVERSTORY_CONFIG, value: /etc/overstory/fleet.yaml}
            - name: RUNNER_IMAGE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['overstory.runner-image']
          envFrom:
            - secretRef: {name: overstory} # OVERSTORY_TOKEN, and the keys of models and remotes
          ports:
            - {name: http, containerPort: 8080}
            - {name: link, containerPort: 7322}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 600
          # Only the active fleet opens the link. /readyz would also fail while it drains, and so cut its agents off.
          # Each second, since a standby that has taken over gets no call until this passes.
          readinessProbe:
            httpGet: {path: /healthz, port: link, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/overstory, readOnly: true}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: overstory}}
