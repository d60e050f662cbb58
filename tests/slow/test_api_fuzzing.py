"""Seeded requests, valid and not, to every route: no fault, and no reply unlike the document."""

import asyncio
import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.access.conftest import receiver_url, world  # noqa: F401
from tests.access.world import NAME, openapi

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]
SEEDED = settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)


def aim(case, world, receiver_url, *, at_the_world):  # noqa: F811
    """Random names find nothing, so most requests are pointed at things that exist."""
    body = case.body if isinstance(case.body, dict) else {}
    for values in (body, case.query or {}):
        if "wait" in values:
            values["wait"] = 0
    if "url" in body:
        body["url"] = receiver_url  # Nothing may be sent to an address that was made up.
    # A random id could be that of the key in use, and every later request would be refused.
    if at_the_world or "/keys/" in case.operation.path:
        (case.query or {}).pop("folder", None)
        for name in case.path_parameters or {}:
            kind = case.operation.path.split("/")[3]
            case.path_parameters[name] = world.ids.get(kind, 1) if name == "id" else NAME
        for name in body.keys() & {"process", "queue", "calendar", "reviewer"}:
            body[name] = NAME
        for name in body.keys() & {"time_zone"}:
            body[name] = "UTC"


@pytest.mark.timeout(900)
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::hypothesis.errors.HypothesisWarning"
)
async def test_no_request_causes_a_fault_or_an_undescribed_reply(shared, world, receiver_url):  # noqa: F811
    schema = schemathesis.openapi.from_dict(await openapi(shared))
    operations = [result.ok() for result in schema.get_all_operations()]
    headers = {"Authorization": f"Bearer {world.admin.key}"}
    failures, statuses = {}, set()

    def fuzz(operation):
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

        @SEEDED
        @given(case=cases, choice=st.integers(0, 3))
        def send(case, choice):
            aim(case, world, receiver_url, at_the_world=choice > 0)
            # A path that was made up could also be another route, such as the test of a webhook.
            if any(re.search(r"^\.*$|/", str(v)) for v in (case.path_parameters or {}).values()):
                return
            reply = case.call(base_url=shared.url, headers=headers)
            statuses.add(reply.status_code)
            try:
                case.validate_response(reply, checks=CHECKS)
            except BaseExceptionGroup as errors:
                sent = f"{case.path_parameters} {case.query} {case.body!r}"[:400]
                failures[operation.label] = f"{sent}: {str(errors.exceptions[0])[:500]}"

        send()

    for operation in sorted(operations, key=lambda each: each.method.upper() == "DELETE"):
        await asyncio.to_thread(fuzz, operation)
    assert not failures, "\n".join(f"{label} {text}" for label, text in failures.items())
    assert (await world.admin.get("/me"))["role"] == "admin"
    assert statuses >= {200, 201, 204, 404, 409, 422}
