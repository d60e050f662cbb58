apiVersion: apps/v1
kind: Deployment
metadata:
  name: job-allocator
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: job-allocator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: job-allocator}
    spec:
      containers:
        - name: workyard
          args: [serve, job-allocator, --host, 0.0.0.0, --port, "8640"]
          env:
            - {name: PGUSER, value: job_allocator}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database-job-allocator, key: password}
---
apiVersion: v1
kind: Service
metadata:
  name: job-allocator
spec:
  selector: {app.kubernetes.io/name: job-allocator}
  ports:
    - {name: http, port: 8640, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: job-allocator
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: job-allocator}
