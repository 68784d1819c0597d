"""Runs `codex app-server` against the puppet, with its default subagent tools."""

import asyncio
import contextlib
import json
import subprocess
from asyncio.subprocess import Process
from collections.abc import AsyncIterator
from pathlib import Path

from measure import require, until
from puppet import NUMBERS, Call, Json, Puppet, Turn, event, new_tag, prompt

# Everything that would leave the machine is off. With --strict-config, a release that renames a switch refuses to run.
VERSION = "0.177.3"
FEATURES_OFF = """
    api_key_cyber_access_programs api_key_model_discovery apps browser_use browser_use_external cli_daybreak
    computer_use daemon_auto_start daemon_updates enable_request_compression image_generation in_app_updates pets
    pets_creation plugin_sharing plugins remote_plugin skill_mcp_dependency_install system_proxy_fallback tool_suggest
    workspace_dependencies
""".split()
CONFIG = """model = "puppet"
model_provider = "puppet"
check_for_update_on_startup = false
web_search = "disabled"
cli_auth_credentials_store = "ephemeral"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}
agents.max_concurrent_threads_per_session = 1000
model_providers.puppet = {{ name = "puppet", base_url = "{url}", wire_api = "responses", env_key = "PUPPET_KEY" }}
""" + "".join(f"features.{feature} = false\n" for feature in FEATURES_OFF)
# As Midcourse is set up: no sandbox, and as little compaction as can be had.
AS_FULL = 'sandbox_mode = "danger-full-access"\nmodel_context_window = 10000000\n'


def install(cache: Path) -> Path:
    """The native binary, so that its Node.js launcher is not measured."""
    prefix = cache / f"codex-{VERSION}"
    pattern = "node_modules/@openai/codex-*/vendor/*/bin/codex"
    if not any(prefix.glob(pattern)):
        subprocess.run(["npm", "install", "--no-audit", "--prefix", prefix, f"@openai/codex@{VERSION}"], check=True)
    return next(prefix.glob(pattern))


class ResponsesTurn(Turn):
    """A turn in the Responses API, the only one that Codex speaks."""

    said = ""

    def tool_result(self) -> str:
        return next(item["output"] for item in reversed(self.body["input"]) if "output" in item)

    async def say(self, text: str) -> None:
        await self.write(self.delta(text))

    async def finish(self, text: str) -> None:
        await self.complete(self.delta(text) + self.message("done"))

    async def call(self, *calls: Call) -> None:
        items = (
            {"type": "function_call", "call_id": f"c{next(NUMBERS)}", "name": name, "arguments": json.dumps(arguments)}
            | ({} if name == "exec_command" else {"namespace": "multi_agent_v1"})
            for name, arguments in calls
        )
        await self.complete(b"".join(event({"type": "response.output_item.done", "item": item}) for item in items))

    async def complete(self, data: bytes) -> None:
        await self.end(data + event({"type": "response.completed", "response": {"id": f"r{next(NUMBERS)}"}}))

    def delta(self, text: str) -> bytes:
        opening = b"" if self.said else self.message("added")
        self.said += text
        return opening + event({"type": "response.output_text.delta", "item_id": f"m{id(self)}", "delta": text})

    def message(self, stage: str) -> bytes:
        content = [{"type": "output_text", "text": self.said}] if self.said else []
        item = {"type": "message", "id": f"m{id(self)}", "role": "assistant", "content": content}
        return event({"type": f"response.output_item.{stage}", "output_index": 0, "item": item})


class Codex:
    max_history_kb = 1_000.0

    def __init__(self, process: Process, model: Puppet, workspace: Path) -> None:
        assert process.stdin and process.stdout
        self.pid, self.input, self.output, self.model = process.pid, process.stdin, process.stdout, model
        self.replies: dict[int, Json] = {}
        self.streamed, self.workspace = 0, workspace

    async def read(self) -> None:
        async for line in self.output:
            frame = json.loads(line)
            if "method" not in frame:
                self.replies[frame["id"]] = frame
            elif frame["method"] == "item/agentMessage/delta":
                self.streamed += len(frame["params"]["delta"])

    def send(self, frame: Json) -> None:
        self.input.write(json.dumps(frame).encode() + b"\n")

    async def ask(self, method: str, params: Json) -> Json:
        number = next(NUMBERS)
        self.send({"id": number, "method": method, "params": params})
        await until(lambda: number in self.replies or self.output.at_eof(), f"Codex answers {method}")
        reply = self.replies.pop(number, {"error": "it has exited"})
        require("result" in reply, f"Codex accepts {method} ({reply.get('error')})")
        return reply["result"]

    async def parent(self) -> Turn:
        tag, thread = new_tag(), (await self.ask("thread/start", {}))["thread"]["id"]
        await self.ask("turn/start", {"threadId": thread, "input": [{"type": "text", "text": prompt(tag)}]})
        return await self.model.next(tag)

    def spawn(self, tag: str) -> Call:
        return "spawn_agent", {"message": prompt(tag)}

    def spawned(self, parent: Turn) -> object:
        return json.loads(parent.tool_result())["agent_id"]

    def correct(self, child: object) -> Call:
        return "send_input", {"target": child, "message": f"turn {next(NUMBERS)}", "interrupt": True}

    def read_file(self, path: Path) -> Call:
        return "exec_command", {"cmd": f"cat {path.name}", "login": False}

    def wait(self, child: object) -> Call:
        return "wait_agent", {"targets": [child], "timeout_ms": 10_000}


@contextlib.asynccontextmanager
async def running(binary: Path, home: Path, protocol: str | None = None) -> AsyncIterator[Codex]:
    async with Puppet(ResponsesTurn, protocol) as model:
        (home / "config.toml").write_text(AS_FULL + CONFIG.format(url=model.url))
        process = await asyncio.create_subprocess_exec(
            binary,
            "app-server",
            "--strict-config",
            cwd=home,
            env={"PATH": "/usr/bin:/bin", "HOME": str(home), "CODEX_HOME": str(home), "PUPPET_KEY": "none"}
            | model.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            limit=1 << 24,
        )
        codex = Codex(process, model, home)
        reader = asyncio.create_task(codex.read())
        try:
            await codex.ask("initialize", {"clientInfo": {"name": "bench", "version": "0"}})
            codex.send({"method": "initialized"})
            yield codex
        finally:
            reader.cancel()
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
