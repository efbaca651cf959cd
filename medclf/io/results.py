"""What every job returns."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Output:
    """The file or folder just written. It can be given to the next job as its input."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)
