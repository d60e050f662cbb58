apiVersion: v1
kind: ServiceAccount
metadata:
  name: runner
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runner
spec:
  # A second runner would replace the first. Jobs carry on between the two.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: runner}
  template:
    metadata:
      labels: {app.kubernetes.io/name: runner}
      annotations: {workyard-image: workyard}
    spec:
      serviceAccountName: runner
      containers:
        - name: workyard
          image: workyard
          args: [runner, --kubernetes, --machine, kubernetes, --namespace, workyard-jobs]
          env:
            # Jobs get this address too, and they are in another namespace.
            - {name: WORKYARD_URL, value: "http://gateway.workyard.svc:8640"}
            - name: WORKYARD_KEY
              valueFrom:
                secretKeyRef: {name: runner, key: key}
            - name: WORKYARD_IMAGE
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['workyard-image']"}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
