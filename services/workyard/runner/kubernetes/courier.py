"""Runs beside a job's program, and sends its output to Workyard once it has ended."""

import asyncio
import os
import signal
import sys
from pathlib import Path

from workyard.client.transport import FOREVER, Transport
from workyard.contracts.addresses import path
from workyard.contracts.documents import NULL
from workyard.contracts.errors import WorkyardError
from workyard.runner.execution import JobError
from workyard.runner.local.files import JobFiles


async def deliver(ready: Path) -> None:
    program_ended = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, program_ended.set)
    await asyncio.to_thread(ready.touch)  # The program starts only now, so its end is not missed.
    await program_ended.wait()
    if (output := JobFiles(ready.parent).read_output()) == NULL:
        return
    transport = Transport(os.environ["WORKYARD_URL"], os.environ["WORKYARD_KEY"], patience=FOREVER)
    try:
        address = path("jobs", os.environ["WORKYARD_JOB_ID"], "output")
        await transport.call("PUT", address, {"output": output})
    finally:
        await transport.close()


if __name__ == "__main__":
    try:
        asyncio.run(deliver(Path(sys.argv[1])))
    except (JobError, WorkyardError) as error:
        sys.exit(str(error))
