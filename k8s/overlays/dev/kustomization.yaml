# For kind or minikube: one PostgreSQL and one RabbitMQ pod, without TLS.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - postgres.yaml
  - rabbitmq.yaml
images:
  - {name: workyard, newTag: dev}
replicas:
  - {name: gateway, count: 1}
  - {name: item-state, count: 1}
  - {name: trigger-scheduler, count: 1}
  - {name: queue-monitor, count: 1}
  - {name: job-allocator, count: 1}
configMapGenerator:
  - name: settings
    namespace: workyard
    behavior: merge
    literals:
      - WORKYARD_DATABASE_URL=postgresql://postgres:5432/workyard
  - name: postgres-setup
    namespace: workyard
    files: [roles.sql]
