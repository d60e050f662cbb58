apiVersion: apps/v1
kind: Deployment
metadata:
  name: trigger-scheduler
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: trigger-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: trigger-scheduler}
    spec:
      containers:
        - name: workyard
          args: [serve, trigger-scheduler, --host, 0.0.0.0, --port, "8640"]
          env:
            - {name: PGUSER, value: trigger_scheduler}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database-trigger-scheduler, key: password}
---
apiVersion: v1
kind: Service
metadata:
  name: trigger-scheduler
spec:
  selector: {app.kubernetes.io/name: trigger-scheduler}
  ports:
    - {name: http, port: 8640, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: trigger-scheduler
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: trigger-scheduler}
