apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: workyard
resources:
  - gateway.yaml
  - item-state.yaml
  - trigger-scheduler.yaml
  - queue-monitor.yaml
  - job-allocator.yaml
  - migrate.yaml
  - runner.yaml
  - network.yaml
patches:
  - path: every-service.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/component=service}
  - path: every-pod.yaml
    target: {kind: Deployment|Job}
configMapGenerator:
  - name: settings
    literals:
      - WORKYARD_GATEWAY_URL=http://gateway:8640
      - WORKYARD_ITEM_STATE_URL=http://item-state:8640
      - WORKYARD_TRIGGER_SCHEDULER_URL=http://trigger-scheduler:8640
      - WORKYARD_QUEUE_MONITOR_URL=http://queue-monitor:8640
      - WORKYARD_JOB_ALLOCATOR_URL=http://job-allocator:8640
      # Requests still come for a moment after a pod is told to stop.
      - WORKYARD_DRAIN_DELAY=5s
      - BROKER_OPTIONS=
configurations:
  - image-fields.yaml
