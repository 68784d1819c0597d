"""CPU per whole child run: its spawn, one file read, its answer and the delivery, with a share of the parent's run."""

import asyncio
import time

from measure import Figures, cpu_s, require
from midcourse import Midcourse
from puppet import RESULT, Call, new_tag
from sizes import CHILDREN_PER_PARENT, Sizes

TREES_AT_ONCE = 4
LINE = "line"
READ: Call = ("read_file", {"path": "a.txt"})
COMMAND: Call = ("shell", {"command": "cat a.txt"})


async def measure(server: Midcourse, sizes: Sizes) -> Figures:
    async with server.running():
        cpu, began = cpu_s(server.pid), time.perf_counter()
        await churn(server, sizes.runs)
        return {
            "cpu_ms_per_run": round((cpu_s(server.pid) - cpu) / sizes.runs * 1e3, 3),
            "runs_per_s": round(sizes.runs / (time.perf_counter() - began)),
        }


async def churn(server: Midcourse, runs: int, with_commands: bool = False) -> None:
    """Takes `runs` children from spawn to delivery. With commands, one in a hundred starts a process."""
    (server.workspace / "a.txt").write_text(f"{LINE}\n" * 200)
    firsts = iter(range(0, runs, CHILDREN_PER_PARENT))

    async def lane() -> None:
        for first in firsts:
            numbers = range(first, min(first + CHILDREN_PER_PARENT, runs))
            await tree(server, [COMMAND if with_commands and number % 100 == 0 else READ for number in numbers])

    await asyncio.gather(*(lane() for _ in range(TREES_AT_ONCE)))


async def tree(server: Midcourse, calls: list[Call]) -> None:
    """One parent's whole run, with a child for each call."""
    model, parent = server.model, await server.parent()
    work = {new_tag(): call for call in calls}
    await parent.call(*(server.spawn(tag, "researcher" if call is READ else "coder") for tag, call in work.items()))
    await (await model.next(parent.tag)).call(server.wait())
    for tag, call in work.items():
        await (await model.next(tag)).call(call)
    for tag in work:
        child = await model.next(tag)
        require(child.tool_result().count(LINE) >= 200, "the child's tool returns the file")
        await child.finish(RESULT)
    parent = await model.next(parent.tag)
    require(parent.raw.count(RESULT.encode()) == len(calls), "each result is delivered once")
    await parent.finish("done")
