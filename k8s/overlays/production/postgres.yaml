apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata:
  name: postgres
  namespace: workyard
spec:
  instances: 3
  imageName: ghcr.io/cloudnative-pg/postgresql:18.6-system-trixie
  inheritedMetadata:
    labels: {workyard/server: database}
  storage: {size: 50Gi}
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 4Gi}
  bootstrap:
    initdb: {database: workyard, owner: workyard, encoding: UTF8, localeCType: C.UTF-8}
  postgresql:
    # A failover must not forget a result that was acknowledged.
    synchronous: {method: any, number: 1}
    pg_hba:
      - hostnossl all all all reject
    parameters:
      max_connections: "400"
      shared_buffers: 1GB
      max_wal_size: 4GB
      autovacuum_naptime: 10s
  managed:
    roles:
      - {name: gateway, login: true, passwordSecret: {name: database-gateway}}
      - {name: item_state, login: true, passwordSecret: {name: database-item-state}}
      - {name: trigger_scheduler, login: true, passwordSecret: {name: database-trigger-scheduler}}
      - {name: queue_monitor, login: true, passwordSecret: {name: database-queue-monitor}}
      - {name: job_allocator, login: true, passwordSecret: {name: database-job-allocator}}
---
apiVersion: postgresql.cnpg.io/v1
kind: Database
metadata:
  name: workyard
  namespace: workyard
spec:
  cluster: {name: postgres}
  name: workyard
  owner: workyard
  schemas:
    - {name: tenancy, owner: gateway}
    - {name: activity, owner: gateway}
    - {name: item_state, owner: item_state}
    - {name: trigger_scheduler, owner: trigger_scheduler}
    - {name: queue_monitor, owner: queue_monitor}
    - {name: job_allocator, owner: job_allocator}
