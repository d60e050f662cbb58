# Needs the CloudNativePG, RabbitMQ cluster and Prometheus operators.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - ../../../monitoring
  - postgres.yaml
  - rabbitmq.yaml
  - ingress.yaml
  - autoscaling.yaml
  - network.yaml
images:
  - {name: workyard, newName: registry.example.com/workyard, newTag: 0.1.0}
configMapGenerator:
  - name: settings
    namespace: workyard
    behavior: merge
    literals:
      - WORKYARD_DATABASE_URL=postgresql://postgres-rw:5432/workyard?sslmode=verify-full&sslrootcert=/etc/workyard/database.crt
      - BROKER_OPTIONS=?cafile=/etc/workyard/broker.crt
patches:
  - path: authorities.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/component=service}
  - path: authorities.yaml
    target: {kind: Job}
  # Applying again must not undo what the autoscaler has decided.
  - target: {kind: Deployment, name: gateway|item-state}
    patch: |
      - {op: remove, path: /spec/replicas}
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: "1"}
