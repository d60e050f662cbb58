apiVersion: v1
kind: Namespace
metadata:
  name: workyard
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# A process can name any Secret in its namespace, so jobs run apart from Workyard's own.
apiVersion: v1
kind: Namespace
metadata:
  name: workyard-jobs
  labels:
    pod-security.kubernetes.io/enforce: restricted
