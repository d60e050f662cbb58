EVERYTHING = """\
    folder: Finance/EU
    settings: {time_zone: Europe/Oslo, misfire_grace: 1m}
    calendars:
      Office: {holidays: NO, dates: [2031-12-24], weekdays_off: [sat, sun]}
    accounts:
      robot:
    machines:
      pool: {slots: {unattended: 2}, accounts: [robot], folders: [Finance/EU]}
    queues:
      invoices: {max_retries: 3, sla: 4h, payload_schema: {type: object}}
    processes:
      book:
        command: [python, "${MANIFEST_DIR}/book.py", 5]
        cwd: ${MANIFEST_DIR}
        env: {VERSION: 1.10, PASSWORD: {from_host: ERP_PASSWORD}}
        arguments: {rate: 0.12345678901234567890123, code: 007, text: "12", none: null}
    time_triggers:
      nightly: {process: book, cron: 0 2 * * *, calendar: office, target: {machine: pool}}
    queue_triggers:
      on-invoice: {process: book, queue: invoices, disable_at: 2040-01-01T01:00:00+01:00}
    """


async def test_a_manifest_makes_everything_once(own_cli):
    own_cli.write("all.yaml", EVERYTHING)
    assert "8 created, 1 changed" in await own_cli.ok("apply -f all.yaml")
    assert "already matches" in await own_cli.ok("apply -f all.yaml")
