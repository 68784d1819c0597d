"""The cost of a round late in one long run, against its cost at a tenth of the length."""

import statistics
from itertools import cycle, islice

from measure import Figures, cpu_s, median_ms, require
from midcourse import Midcourse
from sizes import Sizes

# Two, because a run that makes one call again and again is ended as stuck.
FILES = ("a.txt", "b.txt")


async def measure(server: Midcourse, sizes: Sizes) -> Figures:
    text = "one line of a small file"
    for name in FILES:
        (server.workspace / name).write_text(f"{text}\n" * 10)
    reach = sizes.rounds // 40
    times: list[float] = []
    cpu, request_bytes = [], []
    async with server.running():
        turn = await server.parent()
        for name in islice(cycle(FILES), sizes.rounds + reach):
            before = cpu_s(server.pid)
            turn = await server.model.timed(turn.call(server.read_file(server.workspace / name)), turn.tag, times)
            cpu.append(cpu_s(server.pid) - before)
            request_bytes.append(len(turn.raw))
        require(turn.raw.count(text.encode()) == 10 * len(times), "the last request holds the whole history")

    def around(middle: int) -> Figures:
        window = slice(middle - reach, middle + reach)
        return {
            "cpu_ms": round(statistics.mean(cpu[window]) * 1e3, 3),
            "latency_ms": median_ms(times[window]),
            "request_kib": round(statistics.mean(request_bytes[window]) / 1024, 1),
        }

    return {"short": around(sizes.rounds // 10), "long": around(sizes.rounds)}
