"""Reads what a process uses, sums up timings, and waits with a deadline."""

import asyncio
import ctypes
import statistics
import time
from collections.abc import Callable
from typing import Any

import psutil

Figures = dict[str, Any]
PATIENCE_S = 120


class Failure(Exception):
    """What was measured did not behave, so its figures would mean nothing."""


def require(holds: object, claim: str) -> None:
    if not holds:
        raise Failure(f"It is not true that {claim}.")


async def until(holds: Callable[[], object], claim: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not holds():
        require(time.monotonic() < deadline, f"{claim} within {PATIENCE_S} s")
        await asyncio.sleep(0.02)


def median_ms(seconds: list[float]) -> float:
    return round(statistics.median(seconds) * 1e3, 3)


def cpu_s(pid: int) -> float:
    """User and system time from the process's own clock, because /proc counts only in steps of 10 ms."""
    clock = ctypes.c_int()
    require(ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0, f"process {pid} is alive")
    return time.clock_gettime(clock.value)


def resident_kib(pid: int) -> int:
    return psutil.Process(pid).memory_info().rss // 1024
