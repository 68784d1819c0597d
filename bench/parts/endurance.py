"""What the server holds at rest, before and after a great many child runs."""

import asyncio
import time

import psutil

from measure import Figures, resident_kib
from midcourse import Midcourse
from parts.runs import churn
from sizes import Sizes

# Trees are unloaded after 5 s, Tokio ends an idle blocking thread after 10 s, and memory is given back after 11 s.
REST_S = 12
STAGES = 10


async def measure(server: Midcourse, sizes: Sizes) -> Figures:
    """The starting level is taken after a warm-up, which fills SQLite's caches and pages the code in."""
    async with server.running():
        cold = await levels(server)
        await churn(server, sizes.runs, with_commands=True)
        before = await levels_at_rest(server)
        stages, runs = [], sizes.endurance_runs // STAGES
        for _ in range(STAGES):
            began = time.perf_counter()
            await churn(server, runs, with_commands=True)
            stages.append({"runs_per_s": round(runs / (time.perf_counter() - began)), **await levels(server)})
            # A client stays subscribed to every child that it has seen, which is not a leak of the runs.
            await server.disconnect()
            await server.connect()
        return {"cold": cold, "before": before, "stages": stages, "after": await levels_at_rest(server)}


async def levels_at_rest(server: Midcourse) -> Figures:
    await asyncio.sleep(1)
    server.model.hang_up()
    await asyncio.sleep(REST_S)
    return await levels(server)


async def levels(server: Midcourse) -> Figures:
    process = psutil.Process(server.pid)
    return {
        "trees": int(await server.gauge("trees_loaded")),
        "runs": int(await server.gauge("runs_active")),
        "mib": round(resident_kib(server.pid) / 1024, 1),
        "descriptors": process.num_fds(),
        "threads": process.num_threads(),
        "processes": len(process.children(recursive=True)),
    }
