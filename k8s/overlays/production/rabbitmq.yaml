apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata:
  name: rabbitmq
  namespace: workyard
spec:
  replicas: 3
  image: rabbitmq:4.2-management
  persistence: {storage: 20Gi}
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 2Gi}
  tls:
    secretName: rabbitmq-tls
    disableNonTLSListeners: true
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rabbitmq}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rabbitmq
  namespace: workyard
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: rabbitmq}
