"""Each real MCP host spawns a child, corrects it and gets its report. Every model is a mock on loopback."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from aiohttp import web

import codex
from measure import require
from puppet import NUMBERS, Call, Json, Puppet, Turn, event, new_tag, prompt

CLAUDE_CODE_VERSION = "2.1.358"
README = Path(__file__).parent.parent / "README.md"
REPORT = "THE-CORRECTED-REPORT"
# Everything that would leave the machine is off.
CLAUDE_CODE_SWITCHES = """
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL DISABLE_AUTOUPDATER
    DISABLE_ERROR_REPORTING DISABLE_TELEMETRY
""".split()


class CodexTurn(codex.ResponsesTurn):
    async def call(self, *calls: Call) -> None:
        ((name, arguments),) = calls
        item = {"type": "function_call", "namespace": "mcp__midcourse", "call_id": f"c{next(NUMBERS)}", "name": name}
        done = {"type": "response.output_item.done", "item": {**item, "arguments": json.dumps(arguments)}}
        await self.complete(event(done))

    def tool_result(self) -> str:
        return text_of(super().tool_result())


class ClaudeCodeTurn(Turn):
    """A turn in the Messages API."""

    async def call(self, *calls: Call) -> None:
        ((name, arguments),) = calls
        block = {"type": "tool_use", "id": f"toolu_{next(NUMBERS)}", "name": f"mcp__midcourse__{name}", "input": {}}
        await self.reply(block, {"type": "input_json_delta", "partial_json": json.dumps(arguments)}, "tool_use")

    async def finish(self, text: str) -> None:
        await self.reply({"type": "text", "text": ""}, {"type": "text_delta", "text": text}, "end_turn")

    async def reply(self, block: Json, delta: Json, reason: str) -> None:
        usage = {"input_tokens": 10, "output_tokens": 1}
        message = {"id": f"msg_{next(NUMBERS)}", "type": "message", "role": "assistant", "model": self.body["model"]}
        events: list[Json] = [
            {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"},
        ]
        await self.end(b"".join(f"event: {each['type']}\n".encode() + event(each) for each in events))

    def tool_result(self) -> str:
        contents = (message["content"] for message in self.body["messages"])
        blocks = [block for content in contents if isinstance(content, list) for block in content]
        return text_of(next(block["content"] for block in reversed(blocks) if block["type"] == "tool_result"))


class TrialTurn(Turn):
    """Also takes the one call of `midcourse setup`, which has no tag."""

    TAG = "bench-trial"

    def __init__(self, request: web.Request, raw: bytes) -> None:
        super().__init__(request, raw + prompt(self.TAG).encode())
        self.raw = raw


def text_of(content: str | list[Json]) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def result_of(turn: Turn) -> Json:
    """A host puts words of its own around a tool's result."""
    text = turn.tool_result()
    require("{" in text, f"the host passes on the tool's result ({text})")
    return json.JSONDecoder().raw_decode(text[text.index("{") :])[0]


def install_claude_code(cache: Path) -> Path:
    prefix = cache / f"claude-code-{CLAUDE_CODE_VERSION}"
    binary = prefix / "node_modules/.bin/claude"
    if not binary.exists():
        package = f"@anthropic-ai/claude-code@{CLAUDE_CODE_VERSION}"
        subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefix", prefix, package], check=True)
    return binary


async def play(host: Puppet, children: Puppet, tag: str) -> None:
    child = new_tag()
    await (await host.next(tag)).call(("spawn_subagent", {"agent_type": "researcher", "task": prompt(child)}))
    turn = await host.next(tag)
    spawned = result_of(turn)
    require(spawned["success"], f"the spawn succeeds ({spawned})")
    wrong = await children.next(child)
    await wrong.say("The wrong way")
    await turn.call(("subagent_followup", {"child_session_id": spawned["child_session_id"], "task": "Turn around"}))
    turn = await host.next(tag)
    require(result_of(turn)["corrected"], "the follow-up is a correction")
    await turn.call(("wait_subagents", {}))
    right = await children.next(child)
    require(b"Turn around" in right.raw, "the child reads the correction")
    await right.finish(REPORT)
    turn = await host.next(tag)
    require([each["result"] for each in result_of(turn)["results"]] == [REPORT], "the host gets the one report")
    await turn.finish("Done.")


async def check(name: str, programs: dict[str, Path], folder: Path) -> None:
    home, project, tag = folder / "home", folder / "project", new_tag()
    for each in (home / ".codex", project, folder / "bin"):
        each.mkdir(parents=True)
    for program, path in programs.items():
        (folder / "bin" / program).symlink_to(path)
    async with Puppet(CodexTurn if name == "codex" else ClaudeCodeTurn) as host, Puppet(TrialTurn) as children:
        (home / ".codex/config.toml").write_text(codex.CONFIG.format(url=host.url))
        # In the file, since Codex would not pass the variable on.
        (home / ".config/midcourse").mkdir(parents=True)
        (home / ".config/midcourse/config.toml").write_text('listen = "127.0.0.1:0"\n')
        environment = {
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
            "HOME": str(home),
            "PUPPET_KEY": "none",
            "ANTHROPIC_API_KEY": "none",
            "ANTHROPIC_BASE_URL": host.url.removesuffix("/v1"),
            **dict.fromkeys(CLAUDE_CODE_SWITCHES, "1"),
        }

        async def run(*command: str) -> None:
            process = await asyncio.create_subprocess_exec(
                *command, cwd=project, env=environment, stdin=subprocess.DEVNULL
            )
            try:
                require(await process.wait() == 0, f"`{shlex.join(command)}` succeeds")
            finally:
                if process.returncode is None:
                    process.kill()
                    await process.wait()

        async def answer_trial() -> None:
            await (await children.next(TrialTurn.TAG)).finish("OK")

        task = {
            "codex": ["exec", "--strict-config", "--skip-git-repo-check", prompt(tag)],
            "claude": ["--print", prompt(tag), "--allowedTools", "mcp__midcourse"],
        }[name]
        try:
            await asyncio.gather(run("midcourse", "setup", "--model-url", children.url, "--model", "m"), answer_trial())
            await run(*shlex.split(re.findall(rf"^{name} mcp add .*", README.read_text(), re.MULTILINE)[0]))
            async with asyncio.TaskGroup() as group:
                group.create_task(run(name, *task))
                group.create_task(play(host, children, tag))
        finally:
            await run("midcourse", "stop")


async def main(midcourse: Path) -> None:
    cache = Path(os.environ["BENCH_CACHE"])
    programs = {"midcourse": midcourse.resolve(), "codex": codex.install(cache), "claude": install_claude_code(cache)}
    for name in ("codex", "claude"):
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            await check(name, programs, Path(folder))
        print(f"ok: {name} spawned a child, corrected it and got its report")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
