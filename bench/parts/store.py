"""Start-up, the session list and a page of messages, before and after the store is filled."""

import asyncio
import contextlib
import sqlite3
import time
from pathlib import Path

from measure import Figures, median_ms, require
from midcourse import Midcourse
from parts.runs import churn
from sizes import CHILDREN_PER_PARENT, Sizes

STARTS = 11
LIST_LENGTH = 50
# A fresh store numbers its sessions from 1, and each parent comes before its children.
FIRST_PARENT = 1
STRIDE = 1_000
ID_COLUMNS = {
    "session": ["id", "parent_session_id"],
    "agent": ["session_id"],
    "message": ["id", "session_id"],
    "subagent_execution": [
        "id",
        "parent_session_id",
        "child_session_id",
        "execution_start_message_id",
        "final_message_id",
    ],
}


async def measure(server: Midcourse, sizes: Sizes) -> Figures:
    """The small store has just enough trees to fill the list, so that both stores give replies of the same size."""

    async def start_up_ms() -> float:
        times = []
        for _ in range(STARTS):
            async with server.running():
                times.append(server.start_up_s)
        return median_ms(times)

    async def get_ms(path: str) -> float:
        times = []
        for _ in range(4 * sizes.samples):
            began = time.perf_counter()
            await server.request(path)
            times.append(time.perf_counter() - began)
        return median_ms(times)

    async def reads() -> Figures:
        async with server.running():
            require(len(await server.request("/sessions")) == LIST_LENGTH, "the list is full")
            return {
                "list_ms": await get_ms("/sessions"),
                "page_ms": await get_ms(f"/sessions/{FIRST_PARENT + STRIDE}/messages?roundLimit=1"),
                "long_page_ms": await get_ms(f"/sessions/{FIRST_PARENT}/messages?roundLimit=1"),
            }

    small = {"start_up_ms": await start_up_ms()}
    async with server.running():
        await churn(server, CHILDREN_PER_PARENT)
        while (await server.request(f"/sessions/{FIRST_PARENT}"))["phase"] != "COMPLETED":
            await asyncio.sleep(0.02)
    per_tree = copy_tree(server.database, range(1, LIST_LENGTH)) // LIST_LENGTH
    small |= await reads()

    in_one_session = sizes.messages // 10
    copy_tree(server.database, range(LIST_LENGTH, (sizes.messages - in_one_session) // per_tree + 1))
    messages = lengthen_first_parent(server.database, in_one_session)
    full = {"start_up_ms": await start_up_ms(), **await reads()}
    return {"small": small, "full": full, "messages": messages, "mib": server.database.stat().st_size >> 20}


def copy_tree(database: Path, numbers: range) -> int:
    """Adds copies of the one tree that the server wrote itself, and returns the count of messages."""
    with connect(database) as db, db:
        for table, ids in ID_COLUMNS.items():
            copy_rows(db, table, f"{ids[0]} < {STRIDE}", numbers, {name: f"{name} + n * {STRIDE}" for name in ids})
        return number(db, "count(*) FROM message")


def lengthen_first_parent(database: Path, messages: int) -> int:
    """Repeats a transcript until it has so many messages, and returns the count of all messages."""
    own = f"session_id = {FIRST_PARENT}"
    with connect(database) as db, db:
        length, last_id = number(db, f"count(*) FROM message WHERE {own}"), number(db, "max(id) FROM message")
        position = f"position + n * {length}"
        changes = {"id": f"{last_id} + {position}", "position": position}
        copy_rows(db, "message", own, range(1, messages // length + 2), changes)
        return number(db, "count(*) FROM message")


def copy_rows(db: sqlite3.Connection, table: str, condition: str, numbers: range, changes: dict[str, str]) -> None:
    """Copies the rows that meet `condition` once for each `n` of `numbers`, with some columns changed."""
    values = ", ".join(changes.get(name, f'"{name}"') for _, name, *_ in db.execute(f"PRAGMA table_info({table})"))
    db.execute(f"CREATE TEMP TABLE original AS SELECT * FROM {table} WHERE {condition}")
    db.executemany(f"INSERT INTO {table} SELECT {values} FROM original, (SELECT ? AS n)", zip(numbers))
    db.execute("DROP TABLE original")


def number(db: sqlite3.Connection, query: str) -> int:
    return db.execute(f"SELECT {query}").fetchone()[0]


def connect(database: Path) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(database))
