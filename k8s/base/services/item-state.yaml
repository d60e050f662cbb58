apiVersion: apps/v1
kind: Deployment
metadata:
  name: item-state
  labels: {app.kubernetes.io/component: service}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: item-state}
  template:
    metadata:
      labels: {app.kubernetes.io/name: item-state}
    spec:
      containers:
        - name: workyard
          args: [serve, item-state, --host, 0.0.0.0, --port, "8640"]
          env:
            - {name: PGUSER, value: item_state}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database-item-state, key: password}
---
apiVersion: v1
kind: Service
metadata:
  name: item-state
spec:
  selector: {app.kubernetes.io/name: item-state}
  ports:
    - {name: http, port: 8640, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: item-state
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: item-state}
