"""Spawns a child, corrects it while it streams and while it is silent, and collects its result."""

import asyncio
import random
from collections import defaultdict

from measure import Figures, median_ms, require
from puppet import DELTA, RESULT, Turn, new_tag
from sizes import Sizes
from subject import Subject

TOKEN_GAP_S = 0.02
# Lets Codex finish the background work of one step before the next is timed.
PAUSE_S = 0.2
JITTER = random.Random(0)


async def measure(subject: Subject, sizes: Sizes, pause_s: float = PAUSE_S) -> Figures:
    model = subject.model
    times: defaultdict[str, list[float]] = defaultdict(list)

    for _ in range(sizes.samples):
        parent, tag = await subject.parent(), new_tag()
        await pause(pause_s)
        child = await model.timed(parent.call(subject.spawn(tag)), tag, times["spawn"])
        parent = await model.next(parent.tag)
        child_id = subject.spawned(parent)

        streaming = asyncio.create_task(trickle(child))
        for kind in ("correction", "silent_correction"):
            await pause(pause_s)
            require(not child.over.is_set(), "the child is still running when it is corrected")
            child = await model.timed(parent.call(subject.correct(child_id)), tag, times[kind])
            parent = await model.next(parent.tag)
            await child.say(DELTA)
        streaming.cancel()

        await parent.call(subject.wait(child_id))
        await pause(pause_s)
        parent = await model.timed(child.finish(RESULT), parent.tag, times["delivery"])
        require(RESULT in parent.tool_result(), "the parent receives the result")
        await parent.finish("done")

    medians = {f"{kind}_ms": median_ms(values) for kind, values in times.items()}
    return medians | {"slowest_ms": {kind: round(max(values) * 1e3, 3) for kind, values in times.items()}}


async def pause(seconds: float = PAUSE_S) -> None:
    # The jitter keeps a step from always falling just before, or just after, a token.
    await asyncio.sleep(seconds + JITTER.uniform(0, TOKEN_GAP_S))


async def trickle(turn: Turn) -> None:
    while not turn.over.is_set():
        await turn.say(DELTA)
        await asyncio.sleep(TOKEN_GAP_S)
