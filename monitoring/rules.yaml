# Every replica reports the same tables, so rules take `max` and never `sum`.
# docs/operations.md says what to do about each.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: workyard
spec:
  groups:
    - name: workyard
      rules:
        - alert: WorkyardServiceDown
          expr: |
            absent(workyard_hold{service="tenancy"})
            or absent(workyard_hold{service="item-state"})
            or absent(workyard_hold{service="trigger-scheduler"})
            or absent(workyard_hold{service="queue-monitor"})
            or absent(workyard_hold{service="job-allocator"})
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "No replica of {{ $labels.service }} answers."
        - alert: WorkyardDatabaseUnreadable
          expr: max by (service) (workyard_tables_read) == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "No replica of {{ $labels.service }} can read its tables."
        - alert: WorkyardDependencyDown
          expr: max by (service, dependency) (workyard_outage) == 1
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.service }} is waiting for its {{ $labels.dependency }}."
        - alert: WorkyardOutboxLagging
          expr: max by (service) (workyard_outbox_lag_seconds) > 60
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "Events of {{ $labels.service }} are not reaching the broker."
        - alert: WorkyardTriggersOverdue
          expr: |
            max by (service) (workyard_overdue_trigger_seconds) > 60
            unless on (service) workyard_hold == 1
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "{{ $labels.service }} is behind with its triggers."
        - alert: WorkyardFiresUnsettled
          expr: |
            max by (service) (workyard_unsettled_fire_seconds) > 60
            unless on (service) workyard_hold == 1
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: "job-allocator is not answering the fires of {{ $labels.service }}."
        - alert: WorkyardFiresLate
          expr: max by (tenant) (workyard_fire_lateness_seconds) > 10
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "Fires of {{ $labels.tenant }} become jobs more than 10 s late."
        - alert: WorkyardBacklogOld
          expr: |
            max by (tenant, folder, queue) (workyard_oldest_ready_item_seconds) > 3600
            unless on (tenant, folder, queue) workyard_queue_paused == 1
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "An item of {{ $labels.queue }} has been ready for over an hour."
        - alert: WorkyardJobsPending
          expr: max by (tenant, folder, process) (workyard_oldest_pending_job_seconds) > 900
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "A job of {{ $labels.process }} has been pending for over 15 minutes."
        - alert: WorkyardDeadLetters
          expr: max by (service, tenant) (workyard_dead_letters) > 0
          for: 1m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.service }} holds messages that it could not accept."
        - alert: WorkyardErrorAlertOpen
          expr: max by (tenant, code) (workyard_open_alerts{severity="error"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "{{ $labels.tenant }} has an open {{ $labels.code }} alert."
        - alert: WorkyardFaults
          expr: sum(increase(workyard_faults_total[10m])) > 0
          labels: {severity: warning}
          annotations:
            summary: "A service has logged an unexpected exception."
        - alert: WorkyardOnHold
          expr: max(workyard_hold) == 1
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "WORKYARD_HOLD is still set, so nothing runs."
