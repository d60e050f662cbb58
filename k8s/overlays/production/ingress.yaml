apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: workyard
  namespace: workyard
  annotations:
    # Any controller must allow bodies of 16 MiB and long polls of 300 s.
    nginx.ingress.kubernetes.io/proxy-body-size: 16m
    nginx.ingress.kubernetes.io/proxy-read-timeout: "330"
spec:
  tls:
    - {hosts: [workyard.example.com], secretName: workyard-tls}
  rules:
    - host: workyard.example.com
      http:
        paths:
          - path: /metrics
            pathType: Prefix
            backend: {service: {name: nowhere, port: {name: http}}}
          - path: /internal
            pathType: Prefix
            backend: {service: {name: nowhere, port: {name: http}}}
          # A hop through the gateway would halve the rate of single adds.
          - path: /api/v1/queues
            pathType: Prefix
            backend: {service: {name: item-state, port: {name: http}}}
          - path: /api/v1/queue-stats
            pathType: Prefix
            backend: {service: {name: item-state, port: {name: http}}}
          - path: /api/v1/items
            pathType: Prefix
            backend: {service: {name: item-state, port: {name: http}}}
          - path: /api/v1/reviews
            pathType: Prefix
            backend: {service: {name: item-state, port: {name: http}}}
          - path: /
            pathType: Prefix
            backend: {service: {name: gateway, port: {name: http}}}
---
# It selects no pod. An Ingress has no other way to refuse a path on every controller.
apiVersion: v1
kind: Service
metadata:
  name: nowhere
  namespace: workyard
spec:
  ports:
    - {name: http, port: 8640}
