"""CPU of a sandboxed, watched `true`, in an empty workspace and a large one, beside a bare `sh -c true`."""

import json
import os
import subprocess

import psutil

from measure import Figures, cpu_s, require, until
from midcourse import Midcourse
from puppet import new_tag, prompt
from sizes import Sizes

FILES_PER_FOLDER = 100


async def measure(server: Midcourse, sizes: Sizes) -> Figures:
    async with server.running():
        # The first command of a server also surveys the machine's toolchains.
        await sandboxed_ms(server, 1)
        empty = await sandboxed_ms(server, sizes.commands)
        for number in range(sizes.workspace_files):
            folder = server.workspace / str(number // FILES_PER_FOLDER)
            folder.mkdir(exist_ok=True)
            (folder / f"{number}.txt").write_text(f"{number}\n")
        subprocess.run(["git", "init", "-q"], cwd=server.workspace, check=True)
        large = await sandboxed_ms(server, sizes.commands)
    return {"bare_ms": bare_ms(sizes.commands), "empty_ms": empty, "large_ms": large}


async def sandboxed_ms(server: Midcourse, commands: int) -> float:
    """One run with that many calls in one reply. It counts the server and every process that the server starts."""
    tag, before = new_tag(), tree_cpu_s(server.pid)
    session = await server.request("/sessions", {"permissionLevel": "READ_WRITE", "workspace": str(server.workspace)})
    await server.request(f"/sessions/{session['id']}/messages", {"content": prompt(tag)})
    # Each differs, or the run would be stopped for repeating itself.
    await (await server.model.next(tag)).call(*(("shell", {"command": f"true {number}"}) for number in range(commands)))
    turn = await server.model.next(tag)
    require(json.loads(turn.tool_result()).get("exit_code") == 0, "the command runs in the sandbox")
    await turn.finish("done")
    await until(lambda: not psutil.Process(server.pid).children(), "the run's sandbox ends")
    return round((tree_cpu_s(server.pid) - before) / commands * 1e3, 3)


def tree_cpu_s(pid: int) -> float:
    times = psutil.Process(pid).cpu_times()
    return cpu_s(pid) + times.children_user + times.children_system


def bare_ms(commands: int) -> float:
    usages = [os.wait4(os.posix_spawn("/bin/sh", ["sh", "-c", "true"], {}), 0)[2] for _ in range(commands)]
    return round(sum(usage.ru_utime + usage.ru_stime for usage in usages) / commands * 1e3, 3)
