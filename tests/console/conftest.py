import html
import re
from dataclasses import dataclass

import aiohttp
import pytest

from tests.support.api import Reply


@dataclass
class Visitor:
    """The console over plain HTTP, with the headers that a browser sends."""

    http: aiohttp.ClientSession
    url: str
    folder: str

    async def call(self, method, path, data=None, headers=None, **query):
        async with self.http.request(
            method,
            self.url + path,
            params={"folder": self.folder} | query,
            data=data,
            headers={"Origin": self.url} if headers is None else headers,
            allow_redirects=False,
        ) as reply:
            return Reply(reply.status, reply.headers, await reply.text())

    async def get(self, path, **query):
        return await self.call("GET", path, **query)

    async def post(self, path, data=None, **query):
        return await self.call("POST", path, data, **query)

    async def resubmit(self, path, changes=(), **query):
        """Open a form, and send it back with these changes."""
        return await self.post(path, await self.form(path, **query) | dict(changes), **query)

    async def form(self, path, **query):
        text = (await self.get(path, **query)).text
        patterns = (
            r'<input[^>]* name="([^"]+)"[^>]* value="([^"]*)"',
            r'<input[^>]* name="([^"]+)"[^>]* (checked)>',
            r'<textarea[^>]* name="([^"]+)"[^>]*>([^<]*)<',
            r'(?s)<select[^>]* name="([^"]+)"(?:(?!</select>).)*value="([^"]*)" selected',
        )
        found = [*re.findall(pattern, text) for pattern in patterns]
        return {name: html.unescape(value).replace("\n", "\r\n") for name, value in found}


@pytest.fixture
async def stranger(yard):
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
        yield Visitor(http, yard.deployment.url, yard.folder)


@pytest.fixture
async def visitor(stranger, yard):
    assert (await stranger.post("/sign-in", {"key": yard.key})).status == 303
    return stranger
