"""A program in a pseudo-terminal, and what a terminal would show of it."""

import contextlib
import os
import select
import signal
import subprocess
import termios
import time
from collections.abc import Iterator
from pathlib import Path

import pyte

from measure import PATIENCE_S, require

# A program that asks for the colours waits for them, as it would not on a real terminal.
COLOURS = {b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\", b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\"}
FAINT, BLINK = b"\x1b[2m", b"\x1b[5m"


class Terminal:
    def __init__(self, descriptor: int, columns: int, rows: int) -> None:
        self.descriptor, self.screen = descriptor, pyte.Screen(columns, rows)
        self.screen.write_process_input = self.type_in
        self.stream = pyte.ByteStream(self.screen)

    def type_in(self, keys: str) -> None:
        os.write(self.descriptor, keys.encode())

    def expect(self, text: str) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not any(text in line for line in self.screen.display):
            is_ready = select.select([self.descriptor], [], [], max(0, deadline - time.monotonic()))[0]
            require(is_ready and time.monotonic() < deadline, f"the screen shows {text!r}")
            written = os.read(self.descriptor, 1 << 16)
            for query, answer in COLOURS.items():
                if query in written:
                    os.write(self.descriptor, answer)
            # The emulator does not keep faint text apart, so its `blink` stands for that.
            self.stream.feed(written.replace(FAINT, BLINK))


@contextlib.contextmanager
def running(
    command: list[str | Path], folder: Path, variables: dict[str, str], size: tuple[int, int]
) -> Iterator[Terminal]:
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, size[::-1])
    environment = {"PATH": "/usr/bin:/bin", "TERM": "xterm-256color", **variables}
    process = subprocess.Popen(command, cwd=folder, env=environment, preexec_fn=lambda: os.login_tty(theirs))
    os.close(theirs)
    try:
        yield Terminal(ours, *size)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        os.close(ours)
