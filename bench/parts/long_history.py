"""Memory per live child, and a correction, when the child has read as much as a real one does."""

import asyncio
import socket
from pathlib import Path
from urllib.parse import urlsplit

from measure import Figures, median_ms, require, resident_kib
from parts.steering import pause
from parts.streaming import SETTLE_S
from puppet import DELTA, RESULT, Puppet, Turn, new_tag, prompt
from sizes import HISTORIES_KB, Sizes
from subject import Subject

# Codex cuts a longer result.
FILE_KB = 8
READS_PER_REPLY = 10
LINE = '    assert_eq!(parse("a line of source, as a model reads it"), Ok(Line::Plain)); // 1\n'


async def measure(subject: Subject, sizes: Sizes) -> Figures:
    files = [subject.workspace / f"{number}.rs" for number in range(max(HISTORIES_KB) // FILE_KB)]
    for file in files:
        file.write_text(LINE * (FILE_KB * 1000 // len(LINE)))
    figures: Figures = {}
    for kb in (kb for kb in HISTORIES_KB if kb <= subject.max_history_kb):
        figures[f"{kb}_kb"] = await correction(subject, files[: kb // FILE_KB], sizes)
        if kb == min(HISTORIES_KB):
            figures |= await memory(subject, files[: kb // FILE_KB], sizes)
    return figures


async def memory(subject: Subject, files: list[Path], sizes: Sizes) -> Figures:
    parent = await subject.parent()
    await asyncio.sleep(SETTLE_S)
    before = resident_kib(subject.pid)
    tags = [new_tag() for _ in range(sizes.long_children)]
    await parent.call(*map(subject.spawn, tags))
    children = [await subject.model.next(tag) for tag in tags]
    children = await asyncio.gather(*(read_all(subject, child, files) for child in children))
    for child in children:
        await child.say(DELTA)
    await asyncio.sleep(SETTLE_S)
    grown = resident_kib(subject.pid) - before
    return {"kib_per_child": round(grown / len(tags), 1), "request_kib": round(len(children[0].raw) / 1024, 1)}


async def correction(subject: Subject, files: list[Path], sizes: Sizes) -> Figures:
    model, times = subject.model, list[float]()
    parent, tag = await subject.parent(), new_tag()
    await parent.call(subject.spawn(tag))
    child, parent = await read_all(subject, await model.next(tag), files), await model.next(parent.tag)
    child_id = subject.spawned(parent)
    for _ in range(sizes.samples):
        await child.say(DELTA)
        await pause()
        child = await model.timed(parent.call(subject.correct(child_id)), tag, times)
        parent = await model.next(parent.tag)
    require(child.raw.count(b"Line::Plain") >= len(files) * (FILE_KB * 1000 // len(LINE)), "the history is sent whole")
    return {"correction_ms": median_ms(times), "bare_ms": await bare_ms(model, len(child.raw), sizes)}


async def read_all(subject: Subject, turn: Turn, files: list[Path]) -> Turn:
    for first in range(0, len(files), READS_PER_REPLY):
        await turn.call(*map(subject.read_file, files[first : first + READS_PER_REPLY]))
        turn = await subject.model.next(turn.tag)
    return turn


async def bare_ms(model: Puppet, size: int, sizes: Sizes) -> float:
    """Another thread writes that many bytes, ready made, to an open connection."""
    url, tag, times = urlsplit(model.url), new_tag(), list[float]()
    head = f"POST {url.path}/bare HTTP/1.1\r\nHost: {url.netloc}\r\nContent-Length: {size}\r\n\r\n"
    request = (head + prompt(tag).ljust(size)).encode()
    for _ in range(sizes.samples):
        with socket.create_connection((url.hostname, url.port)) as connection:
            await pause()
            sending = asyncio.to_thread(connection.sendall, request)
            await (await model.timed(sending, tag, times)).finish(RESULT)
    return median_ms(times)
