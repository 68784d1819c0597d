"""Runs `midcourse serve` against the puppet, and drives it as its clients do."""

import asyncio
import contextlib
import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import aiohttp

from measure import PATIENCE_S, require
from puppet import NUMBERS, Call, Json, Puppet, Turn, new_tag, prompt

# Only the limits that the benchmark's sizes would reach are raised.
CONFIG = """model = "puppet"
limits = {{ max_subagents = 1000, max_rounds = 100000, max_model_calls = 100000, model_idle_secs = 600 }}
models.puppet = {{ url = "{puppet}", context_window = 10000000 }}
models.fleet = {{ url = "{fleet}", context_window = 10000000 }}
"""


class Midcourse:
    max_history_kb = float("inf")

    def __init__(self, binary: Path, folder: Path, model: Puppet, http: aiohttp.ClientSession) -> None:
        self.binary, self.folder, self.model, self.http = binary, folder, model, http
        self.token = secrets.token_hex()
        self.streamed = 0
        self.database = folder / "data" / "midcourse.db"
        self.workspace = folder / "workspace"
        self.workspace.mkdir()

    @property
    def pid(self) -> int:
        return self.process.pid

    @contextlib.asynccontextmanager
    async def running(self, fleet_url: str | None = None) -> AsyncIterator[None]:
        """Starts the server and one client. The data stays from one start to the next."""
        config = self.folder / "config.toml"
        config.write_text(CONFIG.format(puppet=self.model.url, fleet=fleet_url or self.model.url))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        self.url = f"http://{address}"
        self.socket_url = f"{self.url}/api/ws/stream?token={self.token}"
        flags = [f"--listen={address}", f"--config={config}", f"--data-dir={self.database.parent}"]
        env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "MIDCOURSE_TOKEN": self.token,
            "MIDCOURSE_LOG": "warn",
            **self.model.environment(),
        }
        began = time.perf_counter()
        self.process = subprocess.Popen([self.binary, "serve", *flags], env=env, stdout=subprocess.DEVNULL)
        try:
            await self.until_healthy()
            self.start_up_s = time.perf_counter() - began
            await self.connect()
            yield
            await self.disconnect()
        finally:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(self.process.wait, 10)
            self.process.kill()
            self.process.wait()

    async def until_healthy(self) -> None:
        async with asyncio.timeout(PATIENCE_S):
            while True:
                require(self.process.poll() is None, "the server starts")
                with contextlib.suppress(aiohttp.ClientError):
                    async with self.http.get(f"{self.url}/healthz", raise_for_status=True):
                        return
                await asyncio.sleep(0.0005)

    async def connect(self) -> None:
        self.socket = await self.http.ws_connect(self.socket_url)
        self.reader = asyncio.create_task(self.read())

    async def disconnect(self) -> None:
        await self.socket.close()
        await self.reader

    async def read(self) -> None:
        async for frame in self.socket:
            if '"content_delta"' in frame.data:
                self.streamed += len(frame.json()["data"]["delta"])

    async def request(self, path: str, body: Json | None = None) -> Any:
        """A GET, or with a body a POST."""
        method, headers = "GET" if body is None else "POST", {"Authorization": f"Bearer {self.token}"}
        async with self.http.request(method, f"{self.url}/api/v1{path}", json=body, headers=headers) as response:
            reply = await response.json()
        require(response.ok, f"{method} {path} succeeds ({reply['message']})")
        return reply["data"]

    async def tool(self, parent: int, call: Call) -> Json:
        name, arguments = call
        return await self.request(f"/sessions/{parent}/tools/{name}", arguments)

    async def gauge(self, name: str) -> float:
        async with self.http.get(f"{self.url}/metrics", raise_for_status=True) as response:
            samples = dict(line.rpartition(" ")[::2] for line in (await response.text()).splitlines())
        return float(samples[f"midcourse_{name}"])

    async def session(self, model: str = "puppet") -> int:
        fields = {"title": "bench", "permissionLevel": "FULL", "workspace": str(self.workspace), "modelName": model}
        return (await self.request("/sessions", fields))["id"]

    async def parent(self) -> Turn:
        tag = new_tag()
        frame = {"type": "send_message", "sessionId": await self.session(), "data": {"content": prompt(tag)}}
        await self.socket.send_json(frame)
        return await self.model.next(tag)

    def spawn(self, tag: str, agent_type: str = "researcher") -> Call:
        return "spawn_subagent", {"agent_type": agent_type, "task": prompt(tag)}

    def spawned(self, parent: Turn) -> object:
        return json.loads(parent.tool_result())["child_session_id"]

    def correct(self, child: object) -> Call:
        return "subagent_followup", {"child_session_id": child, "task": f"turn {next(NUMBERS)}"}

    def read_file(self, path: Path) -> Call:
        return "read_file", {"path": path.name}

    def wait(self, child: object = None) -> Call:
        return "wait_subagents", {}


@contextlib.asynccontextmanager
async def prepared(binary: Path, folder: Path, protocol: str | None = None) -> AsyncIterator[Midcourse]:
    """A server that is not running yet."""
    # Idle connections go soon, so that they are not counted among the server's descriptors at rest.
    connector, timeout = aiohttp.TCPConnector(keepalive_timeout=2), aiohttp.ClientTimeout(PATIENCE_S)
    async with Puppet(Turn, protocol) as model, aiohttp.ClientSession(connector=connector, timeout=timeout) as http:
        yield Midcourse(binary, folder, model, http)
