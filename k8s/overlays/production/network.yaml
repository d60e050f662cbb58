# Each server's pods hear from each other, from their operator and from Prometheus.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: database-cluster
  namespace: workyard
spec:
  podSelector:
    matchLabels: {cnpg.io/cluster: postgres}
  ingress:
    - from:
        - podSelector:
            matchLabels: {cnpg.io/cluster: postgres}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: cnpg-system}
    - ports: [{port: 9187}]
      from:
        - namespaceSelector:
            matchLabels: {workyard/monitoring: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: broker-cluster
  namespace: workyard
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rabbitmq}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: rabbitmq}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: rabbitmq-system}
    - ports: [{port: 15691}]
      from:
        - namespaceSelector:
            matchLabels: {workyard/monitoring: "true"}
