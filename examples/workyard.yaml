# A dispatcher loads invoices into a queue on a schedule, and performers book them.
# Run it with: workyard up -f examples/workyard.yaml

queues:
  invoices:
    description: Supplier invoices to book
    unique_reference: true
    max_retries: 2

processes:
  load-invoices:
    command: [python, dispatcher.py]
    cwd: ${MANIFEST_DIR}
    arguments:
      file: invoices.csv
  book-invoices:
    command: [python, performer.py]
    cwd: ${MANIFEST_DIR}

time_triggers:
  check-the-inbox:
    process: load-invoices
    cron: "*/5 * * * * ?" # every five seconds; a real one might be "0 0 7 ? * MON-FRI"
    time_zone: Europe/Berlin

queue_triggers:
  on-invoices:
    queue: invoices
    process: book-invoices
    max_jobs: 3
    items_per_job: 4
