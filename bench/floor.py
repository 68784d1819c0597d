"""What the disk, loopback and this driver alone cost for a correction: two synced appends and one new connection."""

import asyncio
import os
import time
from pathlib import Path

import aiohttp

from measure import median_ms
from puppet import RESULT, Puppet, new_tag, prompt

SAMPLES = 200


async def floor_ms(folder: Path) -> float:
    times = []
    async with Puppet() as model, aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http:
        with open(folder / "floor", "ab", buffering=0) as file:
            for _ in range(SAMPLES):
                tag, began = new_tag(), time.perf_counter()
                for _ in range(2):
                    file.write(b"x" * 4096)
                    os.fsync(file.fileno())
                post = asyncio.create_task(http.post(f"{model.url}/chat/completions", json={"content": prompt(tag)}))
                turn = await model.next(tag)
                times.append(turn.arrived - began)
                await turn.finish(RESULT)
                await (await post).read()
    return median_ms(times)
