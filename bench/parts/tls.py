"""A correction on a distant provider, beside the same exchange by a plain client whose connection is warm."""

import asyncio
import ssl

import httpx

from measure import Figures, median_ms, require
from parts import steering
from puppet import RESULT, Puppet, new_tag, prompt
from sizes import Sizes
from subject import Subject


async def measure(subject: Subject, sizes: Sizes) -> Figures:
    return {**await steering.measure(subject, sizes), "warm_ms": await warm_ms(subject.model, sizes)}


async def warm_ms(model: Puppet, sizes: Sizes) -> float:
    """As for a correction, from the end of one reply to the arrival of the next request: a round trip."""
    tag, times = new_tag(), list[float]()
    async with httpx.AsyncClient(verify=ssl.create_default_context(cafile=model.authority), http2=True) as http:

        async def ask() -> None:
            for _ in range(sizes.samples + 1):
                response = await http.post(f"{model.url}/chat/completions", content=prompt(tag))
                require((response.http_version == "HTTP/2") == (model.protocol == "h2"), "the protocol is as named")

        asking, turn = asyncio.create_task(ask()), await model.next(tag)
        for _ in range(sizes.samples):
            await steering.pause()
            turn = await model.timed(turn.finish(RESULT), tag, times)
        await turn.finish(RESULT)
        await asking
    return median_ms(times)
