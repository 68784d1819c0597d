"""Puts the results into words: the machine, the table, and their place in the docs."""

import os
import platform
import re
from pathlib import Path

import psutil
from tabulate import tabulate

import targets
from measure import Figures
from sizes import Sizes

OPENING, CLOSING = "<!-- results: written by bench/run -->", "<!-- end of results -->"
VERDICTS = {True: "met", False: "**missed**", None: "needs `--codex`"}


def machine(data_folder: Path) -> Figures:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    mounts = [mount for mount in psutil.disk_partitions(all=True) if data_folder.is_relative_to(mount.mountpoint)]
    return {
        "cpu": model[1] if model else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "kernel": platform.release().partition("-")[0],
        "file_system": max(mounts, key=lambda mount: len(mount.mountpoint)).fstype,
        "busy_percent": round(psutil.cpu_percent(interval=1)),
    }


def summary(results: Figures) -> str:
    hardware = (
        "{cores} cores of {cpu}, {memory_gib} GiB, Linux {kernel}, {file_system}, {busy_percent}% busy beforehand"
    )
    lines = [
        f"Measured on {results['date']}: {', '.join(results['versions'].values())}.",
        f"Hardware: {hardware.format(**results['machine'])}.",
        f"The floor was {targets.short(results['floor_ms'])} ms.",
    ]
    if Sizes(**results["sizes"]) != Sizes():
        lines.append("These are not the full sizes, and only show that the benchmark works.")
    lines += [f"The part `{part}` failed." for part in results["failed"]]
    cells = [(row.figure, row.measured, row.target, VERDICTS[row.met]) for row in targets.rows(results)]
    return "\n".join([*lines, "", tabulate(cells, ["Figure", "Measured", "Target", "Result"], "github")])


def rewrite(page: Path, results: Figures) -> None:
    text = page.read_text()
    page.write_text(f"{text[: text.index(OPENING)]}{OPENING}\n\n{summary(results)}\n\n{text[text.index(CLOSING) :]}")
