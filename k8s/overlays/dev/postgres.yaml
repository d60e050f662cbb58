apiVersion: v1
kind: Service
metadata:
  name: postgres
  namespace: workyard
spec:
  selector: {app.kubernetes.io/name: postgres}
  ports:
    - {port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
  namespace: workyard
spec:
  serviceName: postgres
  selector:
    matchLabels: {app.kubernetes.io/name: postgres}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postgres, workyard/server: database}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:18
          readinessProbe:
            tcpSocket: {port: 5432}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          env:
            - {name: POSTGRES_DB, value: workyard}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: postgres-superuser, key: password}
            - name: GATEWAY_PASSWORD
              valueFrom:
                secretKeyRef: {name: database-gateway, key: password}
            - name: ITEM_STATE_PASSWORD
              valueFrom:
                secretKeyRef: {name: database-item-state, key: password}
            - name: TRIGGER_SCHEDULER_PASSWORD
              valueFrom:
                secretKeyRef: {name: database-trigger-scheduler, key: password}
            - name: QUEUE_MONITOR_PASSWORD
              valueFrom:
                secretKeyRef: {name: database-queue-monitor, key: password}
            - name: JOB_ALLOCATOR_PASSWORD
              valueFrom:
                secretKeyRef: {name: database-job-allocator, key: password}
          args: [-c, max_connections=200]
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql}
            - {name: setup, mountPath: /docker-entrypoint-initdb.d}
      volumes:
        - name: setup
          configMap: {name: postgres-setup}
