apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: service
    spec:
      automountServiceAccountToken: false
      # The drain delay, 15 s for the last requests, and the last events.
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/component: service}
          matchLabelKeys: [pod-template-hash]
      containers:
        - name: workyard
          image: workyard
          ports:
            - {name: http, containerPort: 8640}
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: workyard}
          env:
            - name: BROKER_URL
              valueFrom:
                secretKeyRef: {name: rabbitmq-default-user, key: connection_string}
            - name: WORKYARD_AMQP_URL
              value: $(BROKER_URL)$(BROKER_OPTIONS)
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: authorities, mountPath: /etc/workyard, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        # An overlay with TLS puts the CAs of the database and the broker here.
        - {name: authorities, projected: {sources: []}}
