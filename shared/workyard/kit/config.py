"""A deployment's settings, read from `WORKYARD_*` variables."""

from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from workyard.contracts.errors import InvalidError
from workyard.contracts.models import Duration, Period, TimeZone, explain


def _url_of(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        if url.partition("://")[0] not in schemes:
            raise ValueError(f"the URL must start with {schemes[0]}://")
        return url

    return AfterValidator(check)


_COMMAS = BeforeValidator(
    lambda value: [part.strip() for part in value.split(",")] if isinstance(value, str) else value
)
Secret = Annotated[SecretStr, Field(min_length=16)]
HttpUrl = Annotated[str, _url_of("http", "https")] | None


class Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="WORKYARD_", env_ignore_empty=True, hide_input_in_errors=True
    )


class Connections(Environment):
    silence_limit: Annotated[Period, Field(ge=2, le=3600)] = 30.0
    """How long PostgreSQL and RabbitMQ let a silent replica keep its locks and messages."""


class DatabaseConfig(Connections):
    database_url: Annotated[str, _url_of("postgresql", "postgres")] = Field(repr=False)


class Config(DatabaseConfig):
    amqp_url: Annotated[str, _url_of("amqp", "amqps")] = Field(repr=False)
    secret: Secret
    accepted_secrets: Annotated[list[Secret], NoDecode, _COMMAS] = []
    webhook_allowed_networks: Annotated[list[IPvAnyNetwork], NoDecode, _COMMAS] = []

    url: HttpUrl = None
    gateway_url: HttpUrl = None
    item_state_url: HttpUrl = None
    trigger_scheduler_url: HttpUrl = None
    queue_monitor_url: HttpUrl = None
    job_allocator_url: HttpUrl = None

    time_zone: TimeZone = "UTC"
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)
    ] = "info"
    pool_size: int = Field(10, ge=2)
    hold: bool = False
    drain_delay: Duration = 0.0

    sleep_cap: Period = 5.0
    directory_interval: Period = 2.0
    reconcile_interval: Period = 15.0
    fire_expiry: Period = 30.0
    outage_grace: Duration = 300.0
    first_backoff: Period = 1.0
    longest_backoff: Period = 300.0
    webhook_timeout: Period = 10.0
    cleanup_interval: Period = 60.0


def load[T: Environment](kind: type[T], **given: Any) -> T:
    try:
        return kind(**given)
    except ValidationError as error:
        problems = [
            {
                "loc": [f"WORKYARD_{str(problem['loc'][0]).upper()}"],
                "msg": "not set" if problem["type"] == "missing" else problem["msg"],
            }
            for problem in error.errors()
        ]
        raise InvalidError("invalid_configuration", explain(problems)) from None
