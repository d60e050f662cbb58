apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: workyard
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: service}
  podMetricsEndpoints:
    - port: http
      interval: 30s
      relabelings:
        - {targetLabel: job, replacement: workyard}
