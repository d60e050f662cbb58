#!/bin/sh
# Prints Secrets with new random values. Run it once: k8s/secrets.sh production | kubectl create -f -
set -eu

case "${1:-}" in
  dev | production) ;;
  *) echo "Usage: $0 dev|production" >&2; exit 2 ;;
esac

random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

secret() { # name, type, values
  cat <<END
---
apiVersion: v1
kind: Secret
metadata: {name: $1, namespace: workyard, labels: {cnpg.io/reload: "true"}}
type: $2
stringData: {$3}
END
}

login() { secret "$1" kubernetes.io/basic-auth "username: $2, password: '$3'${4:-}"; }

secret workyard Opaque "WORKYARD_SECRET: '$(random)'"
for service in gateway item-state trigger-scheduler queue-monitor job-allocator; do
  login "database-$service" "$(echo $service | tr - _)" "$(random)"
done

# In production the operators make these.
if [ "$1" = dev ]; then
  login postgres-superuser postgres "$(random)"
  password=$(random)
  login rabbitmq-default-user workyard "$password" \
    ", connection_string: 'amqp://workyard:$password@rabbitmq:5672/'"
fi
