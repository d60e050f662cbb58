apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nothing-else-comes-in
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: services
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: service}
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: service}
        - namespaceSelector:
            matchLabels: {workyard/monitoring: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: api
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [gateway, item-state]}
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: runner}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: workyard-jobs}
        - namespaceSelector:
            matchLabels: {workyard/clients: "true"}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: database
spec:
  podSelector:
    matchLabels: {workyard/server: database}
  ingress:
    - ports: [{port: 5432}]
      from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [service, migration]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: broker
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: rabbitmq}
  ingress:
    - ports: [{port: 5671}, {port: 5672}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: service}
        - namespaceSelector:
            matchLabels: {workyard/clients: "true"}
