"""What a runtime must offer to go through the same steps as the others."""

from pathlib import Path
from typing import Protocol

from puppet import Call, Puppet, Turn


class Subject(Protocol):
    model: Puppet
    workspace: Path
    streamed: int
    """The characters of text that its client has been sent."""
    max_history_kb: float
    """It compacts a longer history, however it is set up."""

    @property
    def pid(self) -> int: ...

    async def parent(self) -> Turn:
        """Starts a conversation that the client watches, and returns its first model request."""

    def spawn(self, tag: str) -> Call: ...

    def spawned(self, parent: Turn) -> object:
        """The child's id, from the request that follows a spawn."""

    def correct(self, child: object) -> Call: ...

    def read_file(self, path: Path) -> Call: ...

    def wait(self, child: object) -> Call: ...
