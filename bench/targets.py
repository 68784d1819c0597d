"""Holds the figures against the project's targets, a row for each."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import getitem
from typing import NamedTuple

from measure import Figures
from sizes import REQUESTS_PER_S, ROUND_TRIP_MS, Sizes

FLAT = 1.5
MEMORY_SLACK = 1.1


class Row(NamedTuple):
    figure: str
    measured: str
    target: str
    met: bool | None
    """None when it cannot be told from this run."""


class Comparison(NamedTuple):
    figure: str
    part: str
    key: str
    unit: str
    times_better: int

    def of(self, runtime: Figures) -> float | None:
        return runtime.get(self.part, {}).get(self.key)


COMPARISONS = [
    Comparison("Spawn", "steering", "spawn_ms", "ms", 25),
    Comparison("Correction, streaming", "steering", "correction_ms", "ms", 25),
    Comparison("Correction, silent", "steering", "silent_correction_ms", "ms", 25),
    Comparison("Delivery", "steering", "delivery_ms", "ms", 20),
    Comparison("CPU per streamed delta", "streaming", "cpu_us_per_delta", "µs", 10),
    Comparison("Memory per live child", "streaming", "kib_per_child", "KiB", 30),
]


def short(number: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def rows(results: Figures) -> Iterator[Row]:
    sizes, ours = Sizes(**results["sizes"]), results["midcourse"]
    yield from against_codex(results)
    yield from long_history(results)
    yield from tls(results)
    yield from prompt(results)
    for part, judge in JUDGES.items():
        if part in ours:
            yield from judge(ours[part], sizes, results["floor_ms"])


def against_codex(results: Figures) -> Iterator[Row]:
    for each in COMPARISONS:
        ours, theirs = each.of(results["midcourse"]), each.of(results["codex"])
        if ours is None:
            continue
        measured, met = f"{short(ours)} {each.unit}", None
        if each.part == "steering":
            measured += f" ({ours / results['floor_ms']:.1f} floors)"
        if theirs is not None:
            measured += f"; Codex {short(theirs)} {each.unit}: 1/{theirs / ours:.1f}"
            met = ours * each.times_better <= theirs
        yield Row(each.figure, measured, f"1/{each.times_better} of Codex's", met)


def prompt(results: Figures) -> Iterator[Row]:
    ours, theirs = results["midcourse"].get("prompt"), results["codex"].get("prompt")
    for figure, key in (("Prompt shown", "prompt_ms"), ("Prompt ready", "ready_ms")) if ours else ():
        measured, met = f"{short(ours[key])} ms ({short(ours[f'warm_{key}'])} ms with the server running)", None
        if theirs:
            measured, met = f"{measured}; Codex {short(theirs[key])} ms", ours[key] < theirs[key]
        yield Row(figure, measured, "Sooner than Codex's", met)


def beside_codex(row: Row, results: Figures, unit: str, *path: str) -> Row:
    theirs = results["codex"]
    if path[0] not in theirs:
        return row
    return row._replace(measured=f"{row.measured}; Codex {short(reduce(getitem, path, theirs))} {unit}")


def long_history(results: Figures) -> Iterator[Row]:
    if not (ours := results["midcourse"].get("long_history")):
        return
    kib, request, floor = ours["kib_per_child"], ours["request_kib"], results["floor_ms"]
    measured = f"{short(kib)} KiB, {kib / request:.2f}× its request"
    row = Row("400 KB history: memory per live child", measured, "1.25× at most", kib <= 1.25 * request)
    yield beside_codex(row, results, "KiB", "long_history", "kib_per_child")
    took = ours["400_kb"]["correction_ms"]
    measured = f"{short(took)} ms ({took / floor:.1f} floors)"
    row = Row("400 KB history: correction", measured, "2.5 floors at most", took <= 2.5 * floor)
    yield beside_codex(row, results, "ms", "long_history", "400_kb", "correction_ms")
    took, bare = ours["4000_kb"]["correction_ms"], ours["4000_kb"]["bare_ms"]
    target = f"Floor + 2 × {short(bare)} ms of sending"
    yield Row("4 MB history: correction", f"{short(took)} ms", target, took <= floor + 2 * bare)


def tls(results: Figures) -> Iterator[Row]:
    for part, protocol in (("tls_http2", "HTTP/2"), ("tls_http1", "HTTP/1.1")):
        if ours := results["midcourse"].get(part):
            name = f"{protocol}, {ROUND_TRIP_MS} ms away: warm request → correction"
            row = growth(name, ours["warm_ms"], ours["correction_ms"], "ms", 1.2)
            yield beside_codex(row, results, "ms", part, "correction_ms")


def growth(figure: str, before: float, after: float, unit: str, limit: float, target: str = "") -> Row:
    measured = f"{short(before)} → {short(after)} {unit}: {after / before:.2f}×"
    return Row(figure, measured, target or f"{limit}× at most", after <= before * limit)


def runs(figures: Figures, _: Sizes, floor_ms: float) -> Iterator[Row]:
    cpu = figures["cpu_ms_per_run"]
    measured = f"{short(cpu)} ms ({cpu / floor_ms:.1f} floors)"
    yield Row("CPU per whole child run", measured, "Under 3 floors", cpu < 3 * floor_ms)


def commands(figures: Figures, sizes: Sizes, _: float) -> Iterator[Row]:
    for key, files in (("empty_ms", 0), ("large_ms", sizes.workspace_files)):
        name = f"CPU, `sh -c true` → sandboxed, {files:,} files"
        yield growth(name, figures["bare_ms"], figures[key], "ms", 10)


def search(figures: Figures, sizes: Sizes, _: float) -> Iterator[Row]:
    for key, peer in (("grep", "rg"), ("glob", "rg --files")):
        name = f"{sizes.workspace_files:,} files: `{peer}` → `{key}_search`"
        yield growth(name, figures[key]["rg_ms"], figures[key]["ours_ms"], "ms", 1.5)


def rewinds(figures: Figures, _: Sizes, floor_ms: float) -> Iterator[Row]:
    hint, correction, rewind = (figures[f"{kind}_ms"] for kind in ("hint", "correction", "rewind"))
    yield Row(
        "Hint, until its reply", f"{short(hint)} ms", f"A correction's {short(correction)} ms", hint <= correction
    )
    measured = f"{short(rewind)} ms ({rewind / floor_ms:.1f} floors)"
    yield Row("Correction with a rewind of ten files", measured, "10 floors at most", rewind <= 10 * floor_ms)


def fleet(figures: Figures, _sizes: Sizes, _: float) -> Iterator[Row]:
    unloaded, loaded, damaged = figures["unloaded"], figures["loaded"], figures["damaged"]
    name, rate = f"{figures['children']:,} children", figures["deltas_per_s"]
    measured = f"{damaged:,} streams damaged, at {loaded['deltas_per_s']:,} deltas/s"
    # A load that fell behind its schedule would flatter the correction.
    kept_up = loaded["deltas_per_s"] >= 0.95 * rate
    yield Row(f"{name}: streaming", measured, f"No byte lost, at {rate:,}/s", damaged == 0 and kept_up)
    row = growth(f"{name}: correction", unloaded["correction_ms"], loaded["correction_ms"], "ms", 2)
    yield row._replace(measured=f"{row.measured} (floor {loaded['floor_ms'] / unloaded['floor_ms']:.2f}×)")


def rate_limit(figures: Figures, sizes: Sizes, _: float) -> Iterator[Row]:
    name = f"{sizes.limited_children:,} children at {REQUESTS_PER_S} requests/s"
    yield growth(f"{name}: least time, and time", figures["least_s"], figures["took_s"], "s", 1.25)
    refused, accepted, other = figures["refused"], figures["accepted"], figures["other_endpoint_ms"]
    yield Row(f"{name}: refusals", f"{refused} refused, {accepted} accepted", "Fewer refused", refused < accepted)
    yield growth(f"{name}: correction on another endpoint", other["before"], other["during"], "ms", FLAT)


def history(figures: Figures, sizes: Sizes, _: float) -> Iterator[Row]:
    early, late = figures["short"], figures["long"]
    larger = late["request_kib"] / early["request_kib"]
    name = f"CPU per round, {sizes.rounds // 10:,} → {sizes.rounds:,} rounds"
    yield growth(name, early["cpu_ms"], late["cpu_ms"], "ms", larger, f"The request's {larger:.1f}× at most")


def store(figures: Figures, sizes: Sizes, _: float) -> Iterator[Row]:
    names = {
        "start_up_ms": "start-up",
        "list_ms": "session list",
        "page_ms": "message page",
        "long_page_ms": f"page of a session with {sizes.messages // 10:,}",
    }
    for key, name in names.items():
        yield growth(f"{sizes.messages:,} messages: {name}", figures["small"][key], figures["full"][key], "ms", FLAT)


def endurance(figures: Figures, sizes: Sizes, _: float) -> Iterator[Row]:
    before, after, name = figures["before"], figures["after"], f"{sizes.endurance_runs:,} runs"
    row = growth(f"{name}: memory", before["mib"], after["mib"], "MiB", MEMORY_SLACK)
    yield row._replace(measured=f"{row.measured} ({short(figures['cold']['mib'])} MiB cold)")
    for keys in (("descriptors", "threads", "processes"), ("trees", "runs")):
        measured = ", ".join(f"{before[key]} → {after[key]}" for key in keys)
        yield Row(f"{name}: {', '.join(keys)}", measured, "No more", all(after[key] <= before[key] for key in keys))


JUDGES: dict[str, Callable[[Figures, Sizes, float], Iterator[Row]]] = {
    "runs": runs,
    "commands": commands,
    "rewinds": rewinds,
    "search": search,
    "fleet": fleet,
    "fast_fleet": fleet,
    "rate_limit": rate_limit,
    "history": history,
    "store": store,
    "endurance": endurance,
}
