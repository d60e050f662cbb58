"""Signed cookies, which any replica can read."""

import hashlib
import time
from dataclasses import dataclass
from typing import Any

import jwt
from starlette.requests import Request
from starlette.responses import Response


@dataclass(frozen=True)
class SignedCookie:
    purpose: str
    secret: bytes
    seconds: int

    @property
    def name(self) -> str:
        # Browsers share cookies between ports, so two deployments on one host need two names.
        return f"workyard_{self.purpose}_{hashlib.sha256(self.secret).hexdigest()[:8]}"

    @property
    def _key(self) -> jwt.Key:
        return jwt.Key.from_secret(self.secret, "HS256")

    def read(self, request: Request) -> Any:
        try:
            text = request.cookies.get(self.name, "")
            return jwt.decode(text, self._key, ["HS256"], audience=self.purpose)["value"]
        except jwt.InvalidTokenError:
            return None

    def write(self, request: Request, response: Response, value: Any) -> None:
        claims = {"value": value, "aud": self.purpose, "exp": int(time.time()) + self.seconds}
        response.set_cookie(
            self.name,
            jwt.encode(claims, self._key, "HS256"),
            max_age=self.seconds,
            httponly=True,
            samesite="lax",
            # Behind a proxy that ends TLS, only the browser knows the scheme.
            secure=request.headers.get("origin", "").startswith("https:"),
        )

    def clear(self, response: Response) -> None:
        response.delete_cookie(self.name)
