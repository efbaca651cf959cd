"""MP3, AAC and m4a through PyAV, behind the part of soundfile's interface that `audio` uses.

Their headers give no length, or one that may be wrong, so the sound is decoded to count it.
"""

from collections.abc import Generator
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

_LENGTH_TAGS = (b"Xing", b"Info", b"VBRI")  # of an MP3 that states its length, in its first frame
_PADDING_FRAMES = 4608  # a stated length may count the encoder's padding


class Shape(NamedTuple):
    """What a recording holds."""

    samplerate: int
    channels: int
    frames: int


class Decoder:
    """An open recording. Failures are `av.FFmpegError` or `ValueError`."""

    def __init__(self, path: Path, container: str, most_hours: int) -> None:
        state = path.stat()
        shape = _shape(path, container, most_hours, (state.st_mtime_ns, state.st_size))
        self.samplerate, self.channels, self.frames = shape
        self._blocks = _blocks(path, container)

    def block(self) -> NDArray[np.float32]:
        """The next (frames, channels); empty at the end."""
        return next(self._blocks, np.empty((0, self.channels), np.float32))

    def close(self) -> None:
        """Release the file."""
        self._blocks.close()


def _open(file: BinaryIO, container: str) -> Any:
    # With the format named, FFmpeg takes no file for a playlist that leads to others.
    opened = av.open(file, "r", format=container)
    if not opened.streams.audio or opened.streams.audio[0].codec_context is None:
        opened.close()
        raise ValueError("it holds no sound")
    return opened


@lru_cache(maxsize=1024)
def _shape(path: Path, container: str, most_hours: int, version: tuple[int, int]) -> Shape:
    with path.open("rb") as file, _open(file, container) as opened:
        stream = opened.streams.audio[0]
        stated, seconds, start = float((stream.duration or 0) * stream.time_base), 0.0, None
        for packet in opened.demux(stream):
            start = packet.pos if start is None else start
            seconds += float((packet.duration or 0) * stream.time_base)
            if seconds > most_hours * 3600:
                raise ValueError(f"it is over the limit of {most_hours} hours")
        file.seek(max((start or 0) - 2048, 0))
        before = file.read(min(start or 0, 2048))
        if container != "mp4" and not any(tag in before for tag in _LENGTH_TAGS):
            stated = 0  # a guess from the first frames' bit rate
    forms, frames = set(), 0
    for frame in _frames(path, container):
        forms.add((frame.sample_rate, frame.layout.nb_channels))
        frames += frame.samples
    if len(forms) != 1:
        raise ValueError("its rate or channels change" if forms else "it holds no sound")
    rate, channels = forms.pop()
    if frames < stated * rate - _PADDING_FRAMES:
        raise ValueError(f"it stops at {frames / rate:.1f} of {stated:.1f} s")
    return Shape(rate, channels, frames)


def _frames(path: Path, container: str) -> Generator[Any]:
    with path.open("rb") as file, _open(file, container) as opened:
        stream, damage = opened.streams.audio[0], None
        for packet in opened.demux(stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError as error:  # harmless after the last sound, where tags lie
                frames, damage = [], error
            if damage and frames and packet.size:
                raise damage
            yield from frames


def _blocks(path: Path, container: str) -> Generator[NDArray[np.float32]]:
    to_floats = av.AudioResampler(format="fltp")  # neither the rate nor the channels change
    for frame in _frames(path, container):
        for floats in to_floats.resample(frame):
            yield np.asarray(floats.to_ndarray(), np.float32).T
