"""Following one Job's pod until it ends, with its log, and passing orders on to it."""

import asyncio
import json
from contextlib import suppress

from workyard.runner.execution import Controls, Outcome
from workyard.runner.job_log import JobLog
from workyard.runner.kubernetes import verdicts
from workyard.runner.kubernetes.api import BROKEN_OFF, RETRY_SECONDS, Api, Object, RefusedError
from workyard.runner.kubernetes.objects import PROGRAM

_STOP_SECONDS = 365 * 24 * 3600  # A stop only asks. A kill shortens this.
_KILL_SECONDS = 1  # With 0 the pod would vanish at once, whether or not its program has ended.
_KUBELET_SECONDS = 60
_LAST_LINES_SECONDS = 10
_WATCH_SECONDS = 240


class Follower:
    def __init__(self, api: Api, job: Object, controls: Controls, log: JobLog) -> None:
        self._api = api
        self._selector = f"batch.kubernetes.io/controller-uid={job['metadata']['uid']}"
        self._had_a_pod = bool(job.get("status", {}).keys() & {"failed", "succeeded"})
        self._controls = controls
        self._log = log
        self._pod: Object = {}
        self._is_gone = False
        self._changed = asyncio.Condition()
        self._copied_bytes = 0

    async def outcome(self, start_seconds: float) -> Outcome:
        version = await self._list()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch(version), name="pod")
            copying = tasks.create_task(self._copy_log(), name="pod-log")
            ends = [
                tasks.create_task(end, name="pod-end")
                for end in (self._end(), self._stop(), self._kill(), self._give_up(start_seconds))
            ]
            done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            outcome = done.pop().result()
            if verdicts.has_started(self._pod):
                await asyncio.wait([copying], timeout=_LAST_LINES_SECONDS)
            tasks.cancel()
        if not self._is_over():
            await self._delete(_KILL_SECONDS)  # It must not start after it has been given up.
        return outcome

    def _verdict(self) -> Outcome | None:
        was_stopped = self._controls.stop.is_set()
        return verdicts.verdict(self._pod, is_gone=self._is_gone, was_stopped=was_stopped)

    def _is_over(self) -> bool:
        return self._is_gone or self._pod.get("status", {}).get("phase") in ("Succeeded", "Failed")

    async def _end(self) -> Outcome:
        async with self._changed:
            outcome = await self._changed.wait_for(self._verdict)
        assert outcome
        if self._controls.kill.is_set():
            return Outcome("stopped", "It was killed.", outcome.exit_code)
        return outcome

    async def _stop(self) -> Outcome:
        await self._controls.stop.wait()
        async with self._changed:
            await self._changed.wait_for(lambda: self._pod)
        await self._delete(_STOP_SECONDS)
        return await self._end()

    async def _kill(self) -> Outcome:
        await self._controls.kill.wait()
        if self._pod:
            await self._delete(_KILL_SECONDS)
            with suppress(TimeoutError):
                return await asyncio.wait_for(self._end(), _KUBELET_SECONDS)
        return Outcome("stopped", "It was killed.")

    async def _give_up(self, seconds: float) -> Outcome:
        await asyncio.sleep(seconds)
        if not verdicts.has_started(self._pod):
            await self._list()  # The watch may be behind, after an outage.
        if verdicts.has_started(self._pod):
            return await self._end()
        why = verdicts.why_not_started(self._pod)
        return Outcome("faulted", f"It did not start within {seconds:g} seconds. {why}")

    async def _delete(self, grace: int) -> None:
        if self._pod and not self._is_over():
            address = f"pods/{self._pod['metadata']['name']}"
            await self._api.call("DELETE", address, gracePeriodSeconds=grace)

    async def _see(self, pod: Object, *, is_gone: bool) -> None:
        async with self._changed:
            self._pod, self._is_gone = pod, is_gone
            self._changed.notify_all()

    async def _list(self) -> str:
        found = await self._api.call("GET", "pods", labelSelector=self._selector)
        if found["items"]:
            await self._see(found["items"][0], is_gone=False)
        else:
            await self._see(self._pod, is_gone=bool(self._pod) or self._had_a_pod)
        return str(found["metadata"]["resourceVersion"])

    async def _watch(self, version: str) -> None:
        """It resumes where it broke off, since only an event tells how a deleted pod ended."""
        while True:
            with suppress(*BROKEN_OFF, RefusedError):
                async with self._api.stream(
                    "pods",
                    watch="true",
                    allowWatchBookmarks="true",
                    labelSelector=self._selector,
                    resourceVersion=version,
                    timeoutSeconds=_WATCH_SECONDS,
                ) as lines:
                    async for line in lines:
                        event = json.loads(line)
                        if event["type"] == "ERROR":  # That version has been forgotten.
                            version = await self._list()
                            break
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            await self._see(event["object"], is_gone=event["type"] == "DELETED")
            await asyncio.sleep(RETRY_SECONDS)

    async def _copy_log(self) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: verdicts.has_started(self._pod))
        while not self._is_gone:
            was_over = self._is_over()
            with suppress(*BROKEN_OFF, RefusedError):
                await self._read_log()
                if was_over:
                    return
            # A stream also ends when its connection does. One that began after the end is whole.
            with suppress(TimeoutError):
                async with asyncio.timeout(RETRY_SECONDS), self._changed:
                    await self._changed.wait()

    async def _read_log(self) -> None:
        address = f"pods/{self._pod['metadata']['name']}/log"
        position = 0
        async with self._api.stream(address, container=PROGRAM, follow="true") as content:
            async for data in content.iter_any():
                self._log.write(data[max(0, self._copied_bytes - position) :])
                position += len(data)
                self._copied_bytes = max(self._copied_bytes, position)
