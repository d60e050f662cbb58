apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      volumes:
        - name: authorities
          projected:
            sources:
              - secret:
                  name: postgres-ca
                  items: [{key: ca.crt, path: database.crt}]
              - secret:
                  name: rabbitmq-tls
                  items: [{key: ca.crt, path: broker.crt}]
