"""Reads from other services. Whatever changes another service travels as an event."""

from collections.abc import Collection
from typing import Any

from workyard.client.transport import Transport
from workyard.contracts.errors import UnauthorizedError, UnavailableError, WorkyardError
from workyard.kit.config import Config
from workyard.kit.keys import Caller, Signer

INSIDE_GATEWAY = frozenset({"tenancy", "activity"})
_REPLY_SECONDS = 5


class Peers:
    def __init__(
        self, config: Config, signer: Signer, own_url: str, local: Collection[str]
    ) -> None:
        self._config = config
        self._signer = signer
        self._own_url = own_url
        self._local = local
        self._transports: dict[str, Transport] = {}

    def url_of(self, service: str) -> str:
        if service in self._local:
            return self._own_url
        host = "gateway" if service in INSIDE_GATEWAY else service.replace("-", "_")
        url: str | None = getattr(self._config, f"{host}_url")
        # The gateway passes a read on to its owner, but must not pass one to itself.
        if not url and "tenancy" not in self._local:
            url = self._config.gateway_url or self._config.url
        if not url:
            detail = f"Set WORKYARD_{host.upper()}_URL, so that {service} can be found."
            raise UnavailableError("service_unknown", detail)
        return url.rstrip("/")

    async def read(self, service: str, path: str, body: Any = None, **params: str | int) -> bytes:
        key = self._signer.sign_briefly(Caller(role="service", user="workyard"))
        if service not in self._transports:
            self._transports[service] = Transport(
                self.url_of(service),
                key,
                patience=0,
                reply_seconds=_REPLY_SECONDS,
                prefix=f"/internal/{service}",
            )
        transport = self._transports[service]
        transport.key = key
        try:
            return await transport.call("POST" if body else "GET", path, body, params=params)
        except UnauthorizedError:
            detail = f"{service} does not accept this service's WORKYARD_SECRET."
            raise UnavailableError("secrets_differ", detail) from None
        except WorkyardError as error:
            if error.status == WorkyardError.status:  # A peer's fault must not end this service.
                raise UnavailableError("service_failed", f"{service} failed to answer.") from None
            raise

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.close()
