"""A Chat Completions server on loopback whose every reply is decided by the benchmark.

A conversation is known by the first [[tag]] in its requests.
"""

import asyncio
import contextlib
import itertools
import json
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from aiohttp import web

import gateway
from measure import PATIENCE_S, Failure

Json = dict[str, Any]
Call = tuple[str, Json]

DELTA = "token "
RESULT = "THE-RESULT"
TAG = re.compile(rb"\[\[(bench-[\w-]+)\]\]")
NUMBERS = itertools.count(1)


def new_tag() -> str:
    return f"bench-{next(NUMBERS)}"


def prompt(tag: str) -> str:
    return f"[[{tag}]] work"


def event(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


def chunk(delta: Json, finish_reason: str | None = None) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return event({"id": "p", "object": "chat.completion.chunk", "created": 1, "model": "puppet", "choices": [choice]})


def ending(finish_reason: str) -> bytes:
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return chunk({}, finish_reason) + event({"choices": [], "usage": usage}) + b"data: [DONE]\n\n"


class Turn:
    """One model request, open until the benchmark ends it or the caller hangs up."""

    def __init__(self, request: web.Request, raw: bytes) -> None:
        self.arrived = time.perf_counter()
        self.request, self.raw = request, raw
        self.tag = next(TAG.finditer(raw))[1].decode()
        self.response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        self.over = asyncio.Event()

    @cached_property
    def body(self) -> Json:
        return json.loads(self.raw)

    def tool_result(self) -> str:
        return next(message["content"] for message in reversed(self.body["messages"]) if message["role"] == "tool")

    async def say(self, text: str) -> None:
        """Streams some text and stays open."""
        await self.write(chunk({"content": text}))

    async def finish(self, text: str) -> None:
        await self.end(chunk({"content": text}) + ending("stop"))

    async def call(self, *calls: Call) -> None:
        functions = ({"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls)
        tool_calls = [
            {"index": index, "id": f"c{next(NUMBERS):08}", "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]
        await self.end(chunk({"tool_calls": tool_calls}) + ending("tool_calls"))

    async def end(self, data: bytes) -> None:
        await self.write(data)
        self.over.set()

    async def write(self, data: bytes) -> None:
        # A correction closes the connection, perhaps just as a delta is on its way.
        with contextlib.suppress(ConnectionError):
            await self.response.prepare(self.request)
            await self.response.write(data)


class Puppet:
    def __init__(self, turn_type: type[Turn] = Turn, protocol: str | None = None) -> None:
        """With the ALPN name of a protocol, its URL is that of a distant provider."""
        self.turn_type, self.protocol, self.distant = turn_type, protocol, contextlib.ExitStack()
        self.waiting: defaultdict[str, asyncio.Queue[Turn]] = defaultdict(asyncio.Queue)
        app = web.Application(client_max_size=64 << 20)
        app.router.add_post("/v1/{api:.+}", self.serve)
        self.runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)

    async def __aenter__(self) -> Self:
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0, backlog=4096).start()
        self.url = f"http://127.0.0.1:{self.runner.addresses[0][1]}/v1"
        if self.protocol:
            self.authority = Path(self.distant.enter_context(tempfile.TemporaryDirectory()), "authority.pem")
            self.url = self.distant.enter_context(gateway.started(self.url, self.protocol, self.authority))
        return self

    def environment(self) -> dict[str, str]:
        """What a program needs to trust it."""
        return {"SSL_CERT_FILE": str(self.authority)} if self.protocol else {}

    async def __aexit__(self, *_: object) -> None:
        self.distant.close()
        await self.runner.cleanup()

    async def serve(self, request: web.Request) -> web.StreamResponse:
        turn = self.turn_type(request, await request.read())
        self.waiting[turn.tag].put_nowait(turn)
        try:
            await turn.over.wait()
        finally:
            turn.over.set()
        return turn.response

    async def next(self, tag: str) -> Turn:
        try:
            async with asyncio.timeout(PATIENCE_S):
                turn = await self.waiting[tag].get()
        except TimeoutError:
            raise Failure(f"An expected model request did not come within {PATIENCE_S} s.") from None
        if self.waiting[tag].empty():
            del self.waiting[tag]
        return turn

    async def timed(self, cause: Awaitable[object], tag: str, times: list[float]) -> Turn:
        """Adds to `times` how long it takes from `cause` to the next request of `tag`."""
        began = time.perf_counter()
        await cause
        turn = await self.next(tag)
        times.append(turn.arrived - began)
        return turn

    def hang_up(self) -> None:
        """Closes the connections that are kept for reuse, as a provider does after a while."""
        assert self.runner.server
        for connection in self.runner.server.connections:
            connection.force_close()
