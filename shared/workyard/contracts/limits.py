"""The stated limits. Input past them is refused."""

MIB = 1024 * 1024

DOCUMENT_BYTES = MIB  # one payload, output or set of arguments
DOCUMENT_DEPTH = 64
MESSAGE_BYTES = 16 * MIB  # one request, message or claim's reply
BATCH_ITEMS = 20_000
PAGE_ITEMS = 1_000  # also per claim and per item event
NAME_CHARACTERS = 100
KEY_CHARACTERS = 256  # also references and request ids
NOTE_CHARACTERS = 10_000  # a worker's progress, error reason or error details; the rest is cut
ROUTING_KEY_BYTES = 255
JOBS_PER_LAUNCH = 10_000
JOB_LOG_BYTES = 4 * MIB
WAIT_SECONDS = 300  # one long poll
FILTER_CHARACTERS = 16_000  # a list's `where`
