"""A fan-out on a provider that allows ten requests a second, and corrections on another provider meanwhile."""

import asyncio
import statistics
import time

from aiohttp import web

from measure import Figures, require
from midcourse import Midcourse
from puppet import RESULT, Puppet, chunk, ending, new_tag
from sizes import REQUESTS_PER_S, Sizes


class LimitedProvider(Puppet):
    """Accepts so many requests in any one second, and gives the others no hint of how long to wait."""

    def __init__(self) -> None:
        super().__init__()
        self.accepted: list[float] = []
        self.refused = 0

    async def serve(self, request: web.Request) -> web.StreamResponse:
        await request.read()
        now = time.perf_counter()
        if len(self.accepted) >= REQUESTS_PER_S and now - self.accepted[-REQUESTS_PER_S] < 1:
            self.refused += 1
            return web.json_response({"error": {"message": "Too many requests"}}, status=429)
        self.accepted.append(now)
        return web.Response(body=chunk({"content": RESULT}) + ending("stop"), content_type="text/event-stream")


async def measure(server: Midcourse, sizes: Sizes) -> Figures:
    async with LimitedProvider() as limited, server.running(limited.url):
        before = await correction_ms(server, sizes.samples)
        parent, began = await server.session("fleet"), time.perf_counter()
        await asyncio.gather(*(server.tool(parent, server.spawn(new_tag())) for _ in range(sizes.limited_children)))
        during, results = await correction_ms(server, sizes.samples), []
        while len(results) < sizes.limited_children:
            results += (await server.tool(parent, ("wait_subagents", {"timeout_seconds": 10})))["results"]
        require(all(result["result"] == RESULT for result in results), "every child finishes")
        return {
            "took_s": round(time.perf_counter() - began, 2),
            "least_s": max((sizes.limited_children - 1) // REQUESTS_PER_S, 1),
            "accepted": len(limited.accepted),
            "refused": limited.refused,
            "other_endpoint_ms": {"before": before, "during": during},
        }


async def correction_ms(server: Midcourse, samples: int) -> float:
    """The median, on the provider that has no limit."""
    parent, tag = await server.session(), new_tag()
    child = (await server.tool(parent, server.spawn(tag)))["child_session_id"]
    turn = await server.model.next(tag)
    times: list[float] = []
    for _ in range(samples):
        turn = await server.model.timed(server.tool(parent, server.correct(child)), tag, times)
    await turn.finish(RESULT)
    return round(statistics.median(times) * 1e3, 3)
