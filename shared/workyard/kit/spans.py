"""Spans for an OpenTelemetry collector. Nothing here is loaded unless one is set."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator


@cache
def _tracer(service: str) -> Tracer:
    provider = TracerProvider(resource=Resource.create({"service.name": service}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("workyard")


def record(service: str, event: str, traceparent: str, fields: Mapping[str, Any]) -> None:
    parent = TraceContextTextMapPropagator().extract({"traceparent": traceparent})
    attributes = {f"workyard.{name}": value for name, value in fields.items() if value is not None}
    _tracer(service).start_span(event, parent, attributes=attributes).end()
