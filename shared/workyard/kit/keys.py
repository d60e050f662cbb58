"""Signed keys. Every service checks them by itself."""

import hashlib
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

import jwt
import msgspec

from workyard.contracts.directory import Role
from workyard.contracts.errors import UnauthorizedError

type AnyRole = Role | Literal["service", "installer"]

_SHORT_LIFE_SECONDS = 300


class Caller(msgspec.Struct, frozen=True, omit_defaults=True, rename={"expires": "exp"}):
    """What a key says about its holder."""

    role: AnyRole
    user: str
    tenant_id: int = 0
    folder_ids: frozenset[int] | None = None
    key_id: int | None = None
    job_id: int | None = None
    job_started: float | None = None
    tenant: str | None = None
    """The installer knows its tenant by name only."""
    expires: float | None = None

    @property
    def id(self) -> str:
        if self.job_id:
            return f"job {self.job_id}"
        return f"key {self.key_id}" if self.key_id else f"{self.user} of {self.tenant_id}"


def _signing_key(secret: str) -> bytes:
    return hashlib.sha256(b"workyard keys\0" + secret.encode()).digest()


def fingerprint(secret: str) -> str:
    """Tells secrets apart without giving them away."""
    return hashlib.sha256(_signing_key(secret)).hexdigest()[:8]


class Signer:
    def __init__(self, secret: str, also_accepted: Iterable[str] = ()) -> None:
        self.fingerprint = fingerprint(secret)
        self._keys = {
            fingerprint(each): jwt.Key.from_secret(_signing_key(each), "HS256")
            for each in (secret, *also_accepted)
        }
        self.read = lru_cache(maxsize=10_000)(self._read)

    def sign(self, caller: Caller) -> str:
        claims = msgspec.to_builtins(caller)
        headers = {"kid": self.fingerprint, "typ": None}
        return jwt.encode(claims, self._keys[self.fingerprint], "HS256", headers)

    def sign_briefly(self, caller: Caller) -> str:
        expires = time.time() + _SHORT_LIFE_SECONDS
        return self.sign(msgspec.structs.replace(caller, expires=expires))

    def _read(self, key: str) -> Caller:
        """Check the signature only. The answer is cached, so expiry is checked at each use."""
        try:
            signing_key = self._keys[jwt.get_unverified_header(key)["kid"]]
            claims = jwt.decode(key, signing_key, ["HS256"], {"verify_exp": False})
        except jwt.InvalidTokenError, KeyError:
            raise UnauthorizedError(
                "invalid_key",
                "This key is damaged, or was not signed with this deployment's secret. "
                "Make one with `workyard keys create`.",
            ) from None
        return msgspec.convert(claims, Caller)
