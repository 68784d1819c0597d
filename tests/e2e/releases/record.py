#!/usr/bin/env python3
"""Has a release's binary do some work, kills it, and keeps what it stored and what it replied about that.

tests/e2e/releases/record.py BINARY 0.1.0 sqlite
.ci/cluster tests/e2e/releases/record.py BINARY 0.1.0 postgres
"""

import json
import os
import queue
import re
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
import uuid
from collections import defaultdict
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

TOKEN = "the-admins-token"
PATIENCE_S = 60

Json = dict[str, Any]


class Turn(BaseHTTPRequestHandler):
    """One request to the model, open until it is ended. A conversation is known by its first [[tag]]."""

    waiting: defaultdict[str, queue.Queue["Turn"]] = defaultdict(queue.Queue)

    def do_POST(self) -> None:
        tag = re.findall(r"\[\[(\w+)\]\]", self.rfile.read(int(self.headers["Content-Length"])).decode())[0]
        self.ended = threading.Event()
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
        self.waiting[tag].put(self)
        self.ended.wait()

    @classmethod
    def next(cls, tag: str) -> "Turn":
        return cls.waiting[tag].get(timeout=PATIENCE_S)

    def send(self, delta: Json, finish_reason: str | None = None) -> None:
        event: Json = {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}
        if finish_reason:
            event["usage"] = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())
        if finish_reason:
            self.wfile.write(b"data: [DONE]\n\n")
            self.ended.set()

    def answer(self, text: str) -> None:
        self.send({"content": text}, "stop")

    def call(self, name: str, **arguments: Any) -> None:
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": uuid.uuid4().hex[:9], "type": "function", "function": function}
        self.send({"tool_calls": [call]}, "tool_calls")


class Server:
    def __init__(self, url: str) -> None:
        self.url = url

    def request(self, path: str, body: Json | None = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1{path}", data, {"Authorization": f"Bearer {TOKEN}"})
        return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))["data"]

    def until(self, path: str, has_happened: Callable[[Any], object], body: Json | None = None) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not has_happened(self.request(path, body)):
            assert time.monotonic() < deadline, path
            time.sleep(0.05)

    def until_completed(self, session: int) -> None:
        self.until(f"/sessions/{session}", lambda reply: reply["phase"] == "COMPLETED")

    def begin(self, tag: str, **settings: Any) -> int:
        parent = self.request("/sessions", settings)["id"]
        self.request(f"/sessions/{parent}/messages", {"content": f"[[{tag}]] Begin."})
        return parent

    def spawn(self, parent: int, parents_tag: str, tag: str) -> int:
        Turn.next(parents_tag).call("spawn_subagent", agent_type="coder", task=f"[[{tag}]] The first task.")
        self.until(f"/sessions/{parent}/subagents", lambda children: children and tag in children[0]["title"])
        return self.request(f"/sessions/{parent}/subagents")[0]["id"]


def finished_tree(server: Server) -> Json:
    """A coder that wrote a file and was corrected, its parent's answer, and a side task."""
    parent = server.begin("finished")
    coder = server.spawn(parent, "finished", "coder")
    Turn.next("coder").call("write_file", path="café.txt", content="第一行\n")
    turn = Turn.next("coder")
    turn.send({"reasoning_content": "Perhaps the wrong file."})
    turn.send({"content": "Half a sent"})
    server.until(f"/sessions/{parent}/tools/check_subagent", lambda reply: "Half" in str(reply), body={})
    Turn.next("finished").call("subagent_followup", child_session_id=coder, task="Leave it as it is.")
    Turn.next("coder").answer("Left as it is.")
    server.until_completed(coder)
    Turn.next("finished").call("wait_subagents")
    Turn.next("finished").answer("The coder has reported.")
    server.until_completed(parent)
    side = server.request(f"/sessions/{parent}/side-tasks", {"content": "[[side]] A question."})["id"]
    Turn.next("side").answer("An answer.")
    server.until_completed(side)

    paths = [f"/sessions/{parent}/{name}" for name in ("subagents", "executions", "side-tasks")]
    paths += [f"/sessions/{session}{tail}" for session in (parent, coder, side) for tail in ("", "/messages")]
    return {"parent": parent, "coder": coder, "replies": {path: server.request(path) for path in paths}}


def unfinished_tree(server: Server) -> Json:
    """A waiting parent with three children: one undelivered, one in a model call, and one that needs an approval."""
    parent = server.begin("unfinished", permissionLevel="READ_ONLY")
    early, _, asking = (server.spawn(parent, "unfinished", tag) for tag in ("early", "thinking", "asking"))
    Turn.next("unfinished").call("wait_subagents")
    server.until(f"/sessions/{parent}/messages", lambda page: "wait_subagents" in str(page["messages"][-1]))
    Turn.next("early").answer("EARLY")
    server.until_completed(early)
    Turn.next("thinking").send({"content": "LOST"})
    Turn.next("asking").call("write_file", path="approved.txt", content="yes")
    server.until(f"/sessions/{parent}/prompts", bool)
    return {"parent": parent, "asking": asking}


def dump(folder: str, database_url: str | None) -> str:
    if not database_url:
        return "".join(f"{line}\n" for line in sqlite3.connect(f"{folder}/data/midcourse.db").iterdump())
    text = subprocess.check_output(["pg_dump", "--no-owner", "--inserts", database_url], text=True)
    return re.sub(r"^(--.*|\\(un)?restrict .*)\n+", "", text, flags=re.MULTILINE)


def main(binary: str, release: str, store: str) -> None:
    model = ThreadingHTTPServer(("127.0.0.1", 0), Turn)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    database_url = os.environ["MIDCOURSE_TEST_POSTGRES"] if store == "postgres" else None
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "HOME": folder,
            "PATH": os.defpath,
            "MIDCOURSE_DATA_DIR": f"{folder}/data",
            "MIDCOURSE_DATABASE_URL": database_url or "",
            "MIDCOURSE_TOKEN": TOKEN,
            "MIDCOURSE_MODEL": "fake",
            "MIDCOURSE_MODEL_URL": f"http://127.0.0.1:{model.server_port}/v1",
        }
        command = [os.path.abspath(binary), "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, cwd=folder, env=settings, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                server = Server(process.stdout.readline().split()[-1])
                facts: Json = {"finished": finished_tree(server), "unfinished": unfinished_tree(server)}
            finally:
                process.kill()
        facts["workspaces"] = sorted(map(str, Path(folder).glob("data/workspaces/*/*")))
        files = {"sql": dump(folder, database_url), "json": json.dumps(facts, ensure_ascii=False) + "\n"}

    out = Path(__file__).parent / release
    out.mkdir(exist_ok=True)
    for extension, text in files.items():
        (out / f"{store}.{extension}").write_text(text.replace(folder, "{FOLDER}"))


if __name__ == "__main__":
    main(*sys.argv[1:])
