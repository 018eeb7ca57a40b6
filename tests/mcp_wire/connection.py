"""Opening and calling providers as the broker does, with roomy limits."""

import asyncio
from pathlib import Path

import pytest

from intentd.mcp_wire.client import Launch, Terms, Upstream, UpstreamError


class Connections:
    def __init__(self, folder, servers):
        self.folder = folder
        self.list_changed = asyncio.Event()
        self._servers = servers
        self._opened = []

    async def open(self, launch, max_bytes=1 << 20, answer_seconds=60):
        upstream = await Upstream.open(
            launch,
            self.folder,
            max_bytes=max_bytes,
            answer_seconds=answer_seconds,
            on_list_changed=self.list_changed.set,
        )
        self._opened.append(upstream)
        return upstream

    def url_of(self, server):
        return self._servers.enter_context(server.http())

    async def stdio(self, server, **limits):
        return await self.open(Launch(command=server.command), **limits)

    async def http(self, server, **limits):
        return await self.open(Launch(url=self.url_of(server)), **limits)

    async def close(self):
        for upstream in self._opened:
            await upstream.close()


async def call(upstream, tool="echo", arguments=None, quiet=60, longest=120, heard=None, **do):
    terms = Terms(
        quiet_seconds=quiet, longest_seconds=longest, on_progress=heard or (lambda _: None)
    )
    return await upstream.call(tool, {"do": do} if do else arguments or {}, terms)


def text_of(result):
    return result["content"][0]["text"]


async def failure(awaitable):
    with pytest.raises(UpstreamError) as caught:
        await awaitable
    return caught.value


async def recorded(server, kind, count=1):
    return await asyncio.to_thread(server.wait_for, kind, count)


def alive(pid):
    return Path(f"/proc/{pid}").exists()
