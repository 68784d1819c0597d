"""Measures Midcourse from outside, and holds the figures against its targets.

A full-size run of every part with --codex rewrites bench/results.json, docs/performance.md and docs/performance.svg.
The exit status is 1 if a part fails, and 0 if it only misses a target.
"""

import argparse
import asyncio
import dataclasses
import datetime
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

import codex
import midcourse
import report
from floor import floor_ms
from measure import Figures
from parts import (
    commands,
    endurance,
    fleet,
    history,
    long_history,
    prompt,
    rate_limit,
    rewinds,
    runs,
    search,
    steering,
    store,
    streaming,
    tls,
)
from puppet import Puppet
from sizes import QUICK, Sizes

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ["BENCH_CACHE"]).resolve()
PROTOCOLS = {"tls_http2": "h2", "tls_http1": "http/1.1"}
SIDE_BY_SIDE = {
    "steering": steering.measure,
    "streaming": streaming.measure,
    "long_history": long_history.measure,
    **dict.fromkeys(PROTOCOLS, tls.measure),
}
ALONE = {
    "runs": runs.measure,
    "commands": commands.measure,
    "rewinds": rewinds.measure,
    "search": search.measure,
    "fleet": fleet.measure,
    "fast_fleet": fleet.measure_fast,
    "rate_limit": rate_limit.measure,
    "history": history.measure,
    "store": store.measure,
    "endurance": endurance.measure,
}
PARTS = ["prompt", *SIDE_BY_SIDE, *ALONE]
PART_LIMIT_S = 1_800


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("bench/run", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--binary", type=Path, help="measure this binary instead of building a release")
    parser.add_argument("--codex", action="store_true", help="install the Codex CLI from npm, and measure it too")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that everything works")
    parser.add_argument("--size", type=size, nargs="+", default=[], metavar="NAME=N", help=f"change one of {Sizes()}")
    parser.add_argument(
        "--publish", action="store_true", help="rewrite the docs even if the sizes are not the full ones"
    )
    options = parser.parse_args()
    try:
        options.sizes = dataclasses.replace(QUICK if options.quick else Sizes(), **dict(options.size))
    except ValueError as error:
        parser.error(str(error))
    whole = options.codex and set(options.parts) == set(PARTS)
    if options.publish and not whole:
        parser.error("--publish needs --codex and every part")
    if options.binary and not (options.binary.is_file() and os.access(options.binary, os.X_OK)):
        parser.error(f"{options.binary} is not a program")
    options.publish |= whole and options.sizes == Sizes()
    return options


def size(text: str) -> tuple[str, int]:
    name, number = text.split("=")
    if name not in dataclasses.asdict(Sizes()) or int(number) < 1:
        raise ValueError(text)
    return name, int(number)


def build() -> Path:
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def version(binary: Path) -> str:
    with scratch() as home:
        return subprocess.check_output([binary, "--version"], env={"HOME": home}, text=True).strip()


def scratch() -> tempfile.TemporaryDirectory[str]:
    """Not in /tmp, which is often in memory, where an fsync is free."""
    return tempfile.TemporaryDirectory(dir=CACHE, ignore_cleanup_errors=True)


async def measure(runtime: str, binary: Path, part: str, sizes: Sizes, folder: Path) -> Figures:
    async with asyncio.timeout(PART_LIMIT_S):
        if part == "prompt":
            async with Puppet() as model:
                return prompt.measure(runtime, binary, folder, model.url)
        if runtime == "codex":
            async with codex.running(binary, folder, PROTOCOLS.get(part)) as peer:
                return await SIDE_BY_SIDE[part](peer, sizes)
        async with midcourse.prepared(binary, folder, PROTOCOLS.get(part)) as server:
            if part in ALONE:
                return await ALONE[part](server, sizes)
            async with server.running():
                return await SIDE_BY_SIDE[part](server, sizes)


def measure_all(binaries: dict[str, Path], parts: list[str], sizes: Sizes) -> Figures:
    """Each part gets a new process and an empty store. One that fails does not cost the others their figures."""
    with scratch() as folder:
        results: Figures = {"floor_ms": asyncio.run(floor_ms(Path(folder))), "midcourse": {}, "codex": {}, "failed": []}
    for part in parts:
        for runtime in ["midcourse"] if part in ALONE else binaries:
            print(f"{part}, {runtime}: ", end="", file=sys.stderr, flush=True)
            began = time.monotonic()
            try:
                with scratch() as folder:
                    results[runtime][part] = asyncio.run(measure(runtime, binaries[runtime], part, sizes, Path(folder)))
            except Exception:
                traceback.print_exc()
                results["failed"].append(part)
            print(f"{time.monotonic() - began:.0f} s", file=sys.stderr)
    return results


def publish(results: Figures, text: str) -> None:
    # Imported late, because every worker process loads this file, and matplotlib is slow to load.
    import plot

    (ROOT / "bench/results.json").write_text(text)
    report.rewrite(ROOT / "docs/performance.md", results)
    plot.draw(ROOT / "docs/performance.svg", results)


def main() -> int:
    options = arguments()
    # Unwinding stops the processes that were started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binaries = {"midcourse": options.binary.resolve() if options.binary else build()}
    if options.codex:
        binaries["codex"] = codex.install(CACHE)
    versions = {runtime: version(binary) for runtime, binary in binaries.items()}
    results = {
        "date": datetime.date.today().isoformat(),
        "machine": report.machine(CACHE),
        "versions": {**versions, "driver": f"Python {platform.python_version()}"},
        "sizes": dataclasses.asdict(options.sizes),
        **measure_all(binaries, options.parts, options.sizes),
    }
    text, saved = json.dumps(results, indent=2) + "\n", CACHE / "results.json"
    saved.write_text(text)
    print(f"\n{report.summary(results)}\n\nEvery figure is in {saved}.")
    if options.publish and not results["failed"]:
        publish(results, text)
        print("Rewrote bench/results.json, docs/performance.md and docs/performance.svg.")
    return 1 if results["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
