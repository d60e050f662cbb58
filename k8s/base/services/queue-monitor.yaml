apiVersion: apps/v1
kind: Deployment
metadata:
  name: queue-monitor
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: queue-monitor}
  template:
    metadata:
      labels: {app.kubernetes.io/name: queue-monitor}
    spec:
      containers:
        - name: workyard
          args: [serve, queue-monitor, --host, 0.0.0.0, --port, "8640"]
          env:
            - {name: PGUSER, value: queue_monitor}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database-queue-monitor, key: password}
---
apiVersion: v1
kind: Service
metadata:
  name: queue-monitor
spec:
  selector: {app.kubernetes.io/name: queue-monitor}
  ports:
    - {name: http, port: 8640, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: queue-monitor
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: queue-monitor}
