"""Steers one child while thousands of others stream to one watcher, which must receive every byte."""

import asyncio
import resource
import socket
import time
from collections import Counter

import worker
from fleet import provider, watcher
from floor import floor_ms
from measure import PATIENCE_S, Figures, cpu_s, require, resident_kib
from midcourse import Midcourse
from parts import steering
from puppet import new_tag
from sizes import CHILDREN_PER_PARENT, Sizes

PAUSE_S = 0.05
SPARE_FILES = 1_000


async def measure(server: Midcourse, sizes: Sizes) -> Figures:
    return await steer_among(server, sizes, sizes.fleet_children, sizes.fleet_deltas_per_s)


async def measure_fast(server: Midcourse, sizes: Sizes) -> Figures:
    return await steer_among(server, sizes, sizes.fast_fleet_children, sizes.fast_fleet_deltas_per_s)


async def steer_among(server: Midcourse, sizes: Sizes, children: int, deltas_per_s: int) -> Figures:
    files = children + SPARE_FILES
    require(resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= files, f"a process may open {files} files")
    with (
        socket.create_server(("127.0.0.1", 0), backlog=4096) as listener,
        worker.started(provider.main, listener, children, children * deltas_per_s) as model,
    ):
        async with server.running(fleet_url=f"http://127.0.0.1:{listener.getsockname()[1]}/v1"):
            unloaded = await probe(server, sizes)
            memory = resident_kib(server.pid)
            parents = [await server.session("fleet") for _ in range(children // CHILDREN_PER_PARENT)]
            with worker.started(watcher.main, server.socket_url, parents) as client:
                await client.answer()
                await spawn_children(server, parents)
                await model.ask("stream")
                loaded = await probe_under_load(server, sizes, model, client)
                kib_per_child = round((resident_kib(server.pid) - memory) / children, 1)
                sent = await model.ask("pause")
                watched = await caught_up(client, sent)
            await model.ask("finish")
            delivered = await collect_results(server, parents)
    return {
        "children": children,
        "deltas_per_s": children * deltas_per_s,
        "unloaded": unloaded,
        "loaded": loaded,
        "kib_per_child": kib_per_child,
        "bytes_sent": sum(map(len, sent)),
        "damaged": max((Counter(sent) - Counter(texts)).total() for texts in (watched, delivered)),
    }


async def probe(server: Midcourse, sizes: Sizes) -> Figures:
    """The floor goes through this driver but not through the server, so it shows any lag of the driver's own."""
    return {**await steering.measure(server, sizes, PAUSE_S), "floor_ms": await floor_ms(server.folder)}


async def probe_under_load(server: Midcourse, sizes: Sizes, model: worker.Worker, client: worker.Worker) -> Figures:
    model.give_way()
    client.give_way()
    await asyncio.sleep(2)
    pids = {"server": server.pid, "provider": model.pid, "watcher": client.pid}
    cpu = {name: cpu_s(pid) for name, pid in pids.items()}
    deltas, began = await client.ask("deltas"), time.perf_counter()
    figures = await probe(server, sizes)
    deltas, took = await client.ask("deltas") - deltas, time.perf_counter() - began
    cores = {name: round((cpu_s(pid) - cpu[name]) / took, 2) for name, pid in pids.items()}
    return {**figures, "deltas_per_s": round(deltas / took), "cores": cores}


async def spawn_children(server: Midcourse, parents: list[int]) -> None:
    for parent in parents:
        spawns = (server.spawn(new_tag()) for _ in range(CHILDREN_PER_PARENT))
        await asyncio.gather(*(server.tool(parent, spawn) for spawn in spawns))


async def caught_up(client: worker.Worker, sent: list[str]) -> list[str]:
    """What the watcher has once it has everything, or once it is plain that it never will."""
    deltas, deadline = sum(text.count(">") for text in sent), time.monotonic() + PATIENCE_S
    while await client.ask("deltas") < deltas and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return await client.ask("texts")


async def collect_results(server: Midcourse, parents: list[int]) -> list[str]:
    waits = [await server.tool(parent, server.wait()) for parent in parents]
    return [outcome["result"] for wait in waits for outcome in wait["results"]]
