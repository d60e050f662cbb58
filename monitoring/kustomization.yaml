apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: workyard
resources:
  - pod-monitor.yaml
  - rules.yaml
configMapGenerator:
  - name: dashboard
    files: [workyard.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
