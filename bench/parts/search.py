"""The two search tools in a large workspace, beside ripgrep. Each search must look at every file."""

import shutil
import subprocess
import time
from pathlib import Path

from measure import Figures, median_ms, require
from midcourse import Midcourse
from sizes import Sizes

SAMPLES = 21
NEEDLE = "needle"
SEARCHES = {
    "grep": ({"pattern": rf"fn {NEEDLE}\w*"}, [rf"fn {NEEDLE}\w*"]),
    "glob": ({"pattern": f"*{NEEDLE}*"}, ["--files"]),
}


async def measure(server: Midcourse, sizes: Sizes) -> Figures:
    require(shutil.which("rg"), "ripgrep is installed")
    fill(server.workspace, sizes.workspace_files)
    figures: Figures = {}
    async with server.running():
        for name, (arguments, rg_arguments) in SEARCHES.items():
            ours, theirs = list[float](), list[float]()
            for _ in range(SAMPLES):
                turn = await server.parent()
                turn = await server.model.timed(turn.call((f"{name}_search", arguments)), turn.tag, ours)
                require(f"{NEEDLE}.rs" in turn.tool_result(), "the search finds its file")
                await turn.finish("done")
                began = time.perf_counter()
                subprocess.run(["rg", *rg_arguments, "."], cwd=server.workspace, stdout=subprocess.DEVNULL, check=True)
                theirs.append(time.perf_counter() - began)
            figures[name] = {"ours_ms": median_ms(ours), "rg_ms": median_ms(theirs)}
    return figures


def fill(root: Path, files: int) -> None:
    """A repository with ten files of 4 KB to a folder, four folders deep."""
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    (root / ".gitignore").write_text("target/\nnode_modules/\n*.log\n/dist\n")
    for number in range(files):
        folder = root.joinpath(*(f"part{digit}" for digit in f"{number // 10:04}"))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.rs").write_text(f"fn function_{number}(input: &str) -> usize {{ input.len() }}\n" * 70)
    (root / f"{NEEDLE}.rs").write_text(f"fn {NEEDLE}() {{}}\n")
