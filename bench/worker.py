"""Runs a side of the benchmark in a process of its own, so that it cannot hold up what is timed."""

import asyncio
import contextlib
import multiprocessing
import os
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from measure import PATIENCE_S, require


class Worker:
    def __init__(self, pid: int, pipe: Connection) -> None:
        self.pid, self.pipe = pid, pipe

    def give_way(self) -> None:
        """A real provider or watcher is on another machine, so it should not take a core from the server."""
        os.setpriority(os.PRIO_PROCESS, self.pid, 19)

    async def ask(self, question: object) -> Any:
        self.pipe.send(question)
        return await self.answer()

    async def answer(self) -> Any:
        require(await asyncio.to_thread(self.pipe.poll, PATIENCE_S), "the fleet's provider and watcher answer")
        return self.pipe.recv()


@contextlib.contextmanager
def started(main: Callable[..., None], *arguments: object) -> Iterator[Worker]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=main, args=(theirs, *arguments))
    process.start()
    theirs.close()
    try:
        assert process.pid
        yield Worker(process.pid, ours)
    finally:
        process.kill()
        process.join()
