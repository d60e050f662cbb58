# One container for each service, since no role may touch another's schema.
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  # A Job cannot be changed, so it must be gone before the next version is applied.
  ttlSecondsAfterFinished: 60
  backoffLimit: 50
  template:
    metadata:
      labels: {app.kubernetes.io/name: migrate, app.kubernetes.io/component: migration}
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      containers:
        - &migration
          name: gateway
          args: [migrate, gateway]
          env:
            - {name: PGUSER, value: gateway}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database-gateway, key: password}
          image: workyard
          envFrom:
            - configMapRef: {name: settings}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: authorities, mountPath: /etc/workyard, readOnly: true}
        - <<: *migration
          name: item-state
          args: [migrate, item-state]
          env:
            - {name: PGUSER, value: item_state}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database-item-state, key: password}
        - <<: *migration
          name: trigger-scheduler
          args: [migrate, trigger-scheduler]
          env:
            - {name: PGUSER, value: trigger_scheduler}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database-trigger-scheduler, key: password}
        - <<: *migration
          name: queue-monitor
          args: [migrate, queue-monitor]
          env:
            - {name: PGUSER, value: queue_monitor}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database-queue-monitor, key: password}
        - <<: *migration
          name: job-allocator
          args: [migrate, job-allocator]
          env:
            - {name: PGUSER, value: job_allocator}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: database-job-allocator, key: password}
      volumes:
        - {name: authorities, projected: {sources: []}}
