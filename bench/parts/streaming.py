"""CPU per streamed delta and memory per live child, with one parent's children streaming to one client."""

import asyncio

from measure import Figures, cpu_s, resident_kib, until
from puppet import DELTA, new_tag
from sizes import Sizes
from subject import Subject

# Long enough for what a start sets off in the background to end, so that it is not put down to the deltas.
SETTLE_S = 3


async def measure(subject: Subject, sizes: Sizes) -> Figures:
    parent = await subject.parent()
    await asyncio.sleep(SETTLE_S)
    memory = resident_kib(subject.pid)
    tags = [new_tag() for _ in range(sizes.live_children)]
    await parent.call(*map(subject.spawn, tags))
    children = [await subject.model.next(tag) for tag in tags]
    await asyncio.sleep(SETTLE_S)

    cpu, deltas = cpu_s(subject.pid), 0

    def caught_up() -> bool:
        return subject.streamed == deltas * len(DELTA)

    # No child gets its next delta before the client has the last, so two are never read or sent as one.
    for _ in range(sizes.deltas_per_child):
        for child in children:
            await child.say(DELTA)
        deltas += len(children)
        await until(caught_up, "the client has every delta")
    return {
        "cpu_us_per_delta": round((cpu_s(subject.pid) - cpu) / deltas * 1e6, 2),
        "kib_per_child": round((resident_kib(subject.pid) - memory) / len(children), 1),
    }
