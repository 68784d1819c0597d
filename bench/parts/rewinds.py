"""A hint and a correction as their caller sees them, and a correction that takes ten files back."""

import time
from collections import defaultdict

from measure import Figures, median_ms, require
from midcourse import Midcourse
from puppet import Json, new_tag
from sizes import Sizes

FILES = 10


async def measure(server: Midcourse, sizes: Sizes) -> Figures:
    times: defaultdict[str, list[float]] = defaultdict(list)
    names = [f"file{number}.txt" for number in range(FILES)]
    for name in names:
        (server.workspace / name).write_text("old\n" + "a line that stays\n" * 100)

    async def follow_up(kind: str, parent: int, arguments: Json) -> Json:
        began = time.perf_counter()
        reply = await server.tool(parent, ("subagent_followup", {"task": "turn", **arguments}))
        times[kind].append(time.perf_counter() - began)
        return reply

    async with server.running():
        for _ in range(sizes.samples):
            parent, tag = await server.session(), new_tag()
            child = {"child_session_id": (await server.tool(parent, server.spawn(tag, "coder")))["child_session_id"]}
            await server.model.next(tag)
            await follow_up("hint", parent, {**child, "interrupt": False})
            await follow_up("correction", parent, child)
            turn = await server.model.next(tag)
            for name in names:
                await turn.call(("edit_file", {"path": name, "old_string": "old", "new_string": "new"}))
                turn = await server.model.next(tag)
            reply = await follow_up("rewind", parent, {**child, "rewind": True})
            require(reply["rewound"] == names, "every file is taken back")
            await (await server.model.next(tag)).finish("done")
    return {f"{kind}_ms": median_ms(values) for kind, values in times.items()}
