"""Reading WAV, FLAC, OGG and MP3 a stretch at a time, at the file's own sample rate."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from medclf.core.errors import InputError

MIN_SAMPLE_RATE = 1000
MAX_SAMPLE_RATE = 384_000
MAX_CHANNELS = 32
MAX_HOURS = 24

_BLOCK_FRAMES = 2**14
_SEEK_SECONDS = 30  # a shorter gap is decoded and dropped
_PADDING_FRAMES = 4608  # an MP3's stated length may be out by a few of its frames


class Header(NamedTuple):
    rate: int
    frames: int

    @property
    def seconds(self) -> float:
        return self.frames / self.rate


class _Stream(soundfile.SoundFile):
    """soundfile seeks after each read of a seekable file, which upsets the MP3 decoder."""

    def seekable(self) -> bool:
        return False


def read_header(path: Path) -> Header:
    """A recording's sample rate and length."""
    with _opened(path) as file:
        return Header(file.samplerate, file.frames)


def read_stretches(path: Path, ranges: Iterable[tuple[int, int]]) -> Iterator[NDArray[np.float32]]:
    """The mean of the channels over each (first frame, frame after the last), sorted by start.

    Ranges may overlap, and are cut at the recording's end. Only one is in memory at a time.
    """
    with _opened(path) as file:
        buffer, position = np.empty(0, np.float32), 0  # `buffer` ends at frame `position`
        for start, stop in ranges:
            if start - position > _SEEK_SECONDS * file.samplerate:
                position = file.seek(start)
            blocks = [buffer[max(0, len(buffer) - position + start) :]]
            while position < stop and len(block := _next_block(path, file, position)):
                blocks.append(block[max(0, start - position) :])
                position += len(block)
            if position < min(stop, file.frames - _PADDING_FRAMES):
                raise InputError(
                    f"{path}: the sound stops at {position / file.samplerate:.1f} s, but its "
                    f"header promises {file.frames / file.samplerate:.1f} s. Export it again."
                )
            buffer = np.concatenate(blocks)
            yield buffer[: stop - start]


def _next_block(path: Path, file: _Stream, position: int) -> NDArray[np.float32]:
    channels = file.read(_BLOCK_FRAMES, dtype="float32", always_2d=True)
    if not np.isfinite(channels).all():
        raise InputError(
            f"{path}: some samples after {position / file.samplerate:.1f} s are NaN or infinite. "
            "Export the recording again."
        )
    if file.channels == 1:
        return channels[:, 0]
    return channels @ np.full(file.channels, 1 / file.channels, np.float32)


@contextmanager
def _opened(path: Path) -> Iterator[_Stream]:
    """A recording within the limits. A decoding error inside the block names the file."""
    try:
        with _Stream(path) as file:
            _check(path, file)
            yield file
    except soundfile.LibsndfileError as error:
        raise InputError(
            f"{path}: not readable as WAV, FLAC, OGG or MP3 ({error.error_string.strip(' .')}). "
            "It is damaged or of another format: export it again as WAV or FLAC."
        ) from error


def _check(path: Path, file: _Stream) -> None:
    if not MIN_SAMPLE_RATE <= file.samplerate <= MAX_SAMPLE_RATE:
        raise InputError(
            f"{path}: its rate is {file.samplerate:,} Hz, and medclf reads "
            f"{MIN_SAMPLE_RATE:,} to {MAX_SAMPLE_RATE:,} Hz. Resample it."
        )
    if file.channels > MAX_CHANNELS:
        raise InputError(
            f"{path}: it has {file.channels} channels, and medclf reads {MAX_CHANNELS}. "
            "Save each microphone as a file of its own."
        )
    if file.frames > MAX_HOURS * 3600 * file.samplerate:
        raise InputError(
            f"{path}: its header gives no length, or one over {MAX_HOURS} hours. Export it again, "
            "in parts if it is that long."
        )
