import json
import os
import pty
import subprocess
import sys

PROGRAM = """
import logging, sys, structlog
from workyard.kit import logs, tracing
logs.configure()
logs.name_service("gateway")
for attempt in range(3):
    logging.getLogger("library").warning("attempt %d failed", attempt)
tracing.record("gateway", "item.added", tracing.new_traceparent(), {})
structlog.get_logger().info("service.ready", sdk="opentelemetry.sdk" in sys.modules)
"""


def run(**options):
    return subprocess.run([sys.executable, "-c", PROGRAM], env={}, check=True, **options)


def test_a_library_logs_once_in_our_format_and_no_collector_means_no_sdk():
    said, ready = map(json.loads, run(capture_output=True).stdout.splitlines())
    assert (said["event"], said["service"]) == ("library.said", "gateway")
    assert said["message"] == "attempt 0 failed"
    assert ready["sdk"] is False


def test_a_terminal_gets_text():
    screen, terminal = pty.openpty()
    run(stdout=terminal)
    text = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert "library.said" in text
    assert "{" not in text
