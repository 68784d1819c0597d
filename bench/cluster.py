#!/usr/bin/env python3
"""Measures two nodes: a correction sent to the owner against one sent to the other, and the writes of a child's run.

POSTGRES_FSYNC=on .ci/cluster bench/cluster.py target/release/midcourse
"""

import http.client
import json
import os
import queue
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CORRECTIONS = 100
RUNS = 100
TOKEN = "benchmark"
SERVER = os.environ["MIDCOURSE_TEST_POSTGRES"]
DATABASE = f"{SERVER.rsplit('/', 1)[0]}/benchmark"

arrivals = queue.Queue()


class Model(BaseHTTPRequestHandler):
    """Streams a word and stays open, or for the task `rounds N` reads a folder N - 1 times and then answers."""

    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        arrived = time.perf_counter()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        task = messages[1]["content"].split()
        if task[0] != "rounds":
            self.chunk({"content": "working "})
            arrivals.put(arrived)
            self.rfile.read(1)
        elif sum(message["role"] == "tool" for message in messages) + 1 < int(task[1]):
            function = {"name": "glob_search", "arguments": '{"pattern": "*"}'}
            self.chunk({"tool_calls": [{"index": 0, "id": f"call{len(messages)}", "function": function}]}, "tool_calls")
        else:
            self.chunk({"content": os.urandom(500).hex()}, "stop")

    def chunk(self, delta: dict, reason: str | None = None) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
        if reason:
            self.wfile.write(b"data: [DONE]\n\n")

    def log_message(self, *_: object) -> None:
        pass


class Node:
    def __init__(self, binary: str, model_url: str, cleanup: ExitStack) -> None:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        settings = dict(
            listen="127.0.0.1:0", data_dir=folder, token=TOKEN, log="warn", model="fake", model_url=model_url
        )
        settings.update(database_url=DATABASE, nats_url=os.environ["MIDCOURSE_TEST_NATS"])
        environment = {f"MIDCOURSE_{name.upper()}": value for name, value in settings.items()} | {"HOME": folder}
        process = subprocess.Popen([binary, "serve"], env=environment, stdout=subprocess.PIPE, text=True)
        cleanup.callback(process.wait)
        cleanup.callback(process.terminate)
        self.address = process.stdout.readline().split("//")[1].strip()

    def post(self, path: str, **body: object) -> dict:
        connection = http.client.HTTPConnection(self.address)
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
        connection.request("POST", f"/api/v1{path}", json.dumps(body).encode(), headers)
        reply = json.load(connection.getresponse())
        assert reply["code"] == 0, reply
        return reply["data"]


def sql(url: str, statement: str) -> str:
    return subprocess.check_output(["psql", "-XAtc", statement, url], text=True).strip()


def corrections(owner: Node, other: Node) -> dict:
    """From sending the follow-up to the model's next request, in milliseconds. The two nodes take turns."""
    tools = f"/sessions/{owner.post('/sessions')['id']}/tools"
    child = owner.post(f"{tools}/spawn_subagent", agent_type="researcher", task="stream")["child_session_id"]
    arrivals.get()
    times = {owner: [], other: []}
    for node in [owner, other] * CORRECTIONS:
        began = time.perf_counter()
        started = node.post(f"{tools}/subagent_followup", child_session_id=child, task="do it otherwise")
        assert started["corrected"]
        times[node].append((arrivals.get() - began) * 1000)
    owner.post(f"{tools}/cancel_subagent", task_id=started["task_id"])
    near, far = (statistics.median(times[node]) for node in (owner, other))
    return {"owner_ms": round(near, 1), "other_node_ms": round(far, 1), "ratio": round(far / near, 2)}


def writes(node: Node, rounds: int) -> dict:
    """One child at a time, so that no commit is shared. What the idle nodes write in the same time is taken off."""

    def during(work: Callable[[], None]) -> tuple[list[int], float]:
        position = "SELECT pg_snapshot_xmax(pg_current_snapshot()), pg_current_wal_insert_lsn() - '0/0'"
        before, began = sql(DATABASE, position), time.perf_counter()
        work()
        seconds, after = time.perf_counter() - began, sql(DATABASE, position)
        return [int(end) - int(start) for start, end in zip(before.split("|"), after.split("|"), strict=True)], seconds

    def run_children() -> None:
        for _ in range(RUNS):
            node.post(f"{tools}/spawn_subagent", agent_type="researcher", task=f"rounds {rounds}")
            assert node.post(f"{tools}/wait_subagents")["results"][0]["rounds"] == rounds

    tools = f"/sessions/{node.post('/sessions')['id']}/tools"
    busy, seconds = during(run_children)
    idle, _ = during(lambda: time.sleep(seconds))
    commits, log_bytes = ((total - rest) / RUNS for total, rest in zip(busy, idle, strict=True))
    return {
        "commits": round(commits, 1),
        "log_bytes": round(log_bytes),
        "idle_commits_per_s": round(idle[0] / seconds, 1),
    }


def main() -> None:
    model = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    sql(SERVER, "CREATE DATABASE benchmark")
    with ExitStack() as cleanup:
        owner, other = (Node(sys.argv[1], f"http://127.0.0.1:{model.server_port}/v1", cleanup) for _ in range(2))
        results = {"correction": corrections(owner, other), "run_of_1_round": writes(owner, 1)}
        print(json.dumps(results | {"run_of_5_rounds": writes(owner, 5)}, indent=2))


if __name__ == "__main__":
    main()
