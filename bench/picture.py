"""Draws docs/terminal.svg: the terminal, playing the scripted demo on this repository.

BENCH_SCRIPT=bench/picture.py bench/run target/debug/midcourse
"""

import html
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path

import pyte

import terminal

ROOT = Path(__file__).resolve().parent.parent
COLUMNS, ROWS = 104, 40
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8.4, 19, 18
FAINT = "#8b949e"
PALETTE = {"red": "#ff7b72", "green": "#7ee787", "brown": "#e3b341", "magenta": "#d2a8ff", "cyan": "#79c0ff"}
# The first sixteen of the 256 colours, as the emulator spells them.
PALETTE |= dict(zip(("cd0000", "00cd00", "cdcd00", "cd00cd", "00cdcd"), PALETTE.values(), strict=True))


def style(cell: pyte.screens.Char) -> tuple[str, bool, bool]:
    return PALETTE.get(cell.fg, FAINT if cell.blink else "#e6edf3"), cell.bold, cell.reverse


def draw(screen: pyte.Screen) -> str:
    rows = max(row for row, line in enumerate(screen.display) if line.strip()) + 1
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, rows * CELL_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" font-size="14" '
        'font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace">',
        '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
    ]
    for row in range(rows):
        column, y = 0, MARGIN + row * CELL_HEIGHT
        for (fill, bold, cursor), cells in itertools.groupby((screen.buffer[row][x] for x in range(COLUMNS)), style):
            text, x = "".join(cell.data for cell in cells), MARGIN + column * CELL_WIDTH
            # A browser would collapse ordinary spaces.
            column, text = column + len(text), text.rstrip().replace(" ", "\N{NO-BREAK SPACE}")
            if cursor:
                parts.append(f'<rect x="{x:.1f}" y="{y}" width="{CELL_WIDTH}" height="{CELL_HEIGHT}" fill="{fill}"/>')
            elif text:
                weight = ' font-weight="bold"' if bold else ""
                place = f'x="{x:.1f}" y="{y + 14}" textLength="{len(text) * CELL_WIDTH:.1f}"'
                parts.append(f'<text {place} fill="{fill}"{weight}>{html.escape(text)}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main(binary: Path) -> None:
    with tempfile.TemporaryDirectory() as home:
        project = Path(home) / "midcourse"
        subprocess.run(["git", "clone", "--quiet", ROOT, project], check=True)
        variables = {"HOME": home, "MIDCOURSE_MODEL": "demo", "MIDCOURSE_LISTEN": "127.0.0.1:0"}
        try:
            with terminal.running([binary], project, variables, (COLUMNS, ROWS)) as screen:
                screen.expect("demo")
                screen.type_in("Show me around this project\r")
                screen.expect("corrected  ")
                screen.type_in("/hint 3 Count the FIXME notes too")
                screen.expect("notes too")
                screen.expect("demo · read-write")
                (ROOT / "docs/terminal.svg").write_text(draw(screen.screen))
        finally:
            subprocess.run([binary, "stop"], env=variables, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
