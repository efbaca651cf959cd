"""Reading sound files a stretch at a time, at the file's own sample rate."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.io.pixels import reading

if TYPE_CHECKING:
    from medclf.io.mpeg import Decoder

MIN_SAMPLE_RATE = 1000
MAX_SAMPLE_RATE = 384_000
MAX_CHANNELS = 32
MAX_HOURS = 24

_BLOCK_FRAMES = 2**14
_SEEK_SECONDS = 30  # in lossy sound, a shorter gap is decoded and dropped
# libsndfile reads what there is of a damaged file, and says so only in its log.
_SHORT_CHUNK = re.compile(r"^ *(?:data|SSND) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_DAMAGED_OGG = re.compile(r"lacks an end-of-stream|a hole|Junk after")
_SPARE_BYTES = 100  # some recorders count the header in the length of the sound
_NO_LENGTH = 0x7FFF0000  # and a program that writes to a pipe states about 2 or 4 GB


class Header(NamedTuple):
    rate: int
    frames: int

    @property
    def seconds(self) -> float:
        return self.frames / self.rate


class _Stream(soundfile.SoundFile):
    """WAV, FLAC, OGG or AIFF."""

    def block_of(self, wanted: int) -> NDArray[np.float32]:
        return self.read(min(wanted, _BLOCK_FRAMES), dtype="float32", always_2d=True)

    def worth_seeking(self, gap: int) -> bool:
        lossless = self.subtype.startswith(("PCM", "FLOAT", "DOUBLE"))
        return gap > (_BLOCK_FRAMES if lossless else _SEEK_SECONDS * self.samplerate)

    def seekable(self) -> bool:
        """Or soundfile would seek after each read, which is slow in a compressed file."""
        return False

    def check_whole(self) -> None:
        log = self.extra_info
        for stated, present in _SHORT_CHUNK.findall(log):
            if int(present) + _SPARE_BYTES < int(stated) < _NO_LENGTH:
                raise ValueError(f"it is cut off after {int(present) / int(stated):.0%}")
        if _DAMAGED_OGG.search(log):
            raise ValueError("part of it is missing")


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
            if isinstance(file, _Stream) and file.worth_seeking(start - position):
                position = file.seek(start)
            blocks = [buffer[max(0, len(buffer) - position + start) :]]
            while position < stop and len(block := _next_block(path, file, position, stop)):
                blocks.append(block[max(0, start - position) :])
                position += len(block)
            if position < min(stop, file.frames):
                raise InputError(
                    f"{path}: the sound stops at {position / file.samplerate:.1f} s, but its "
                    f"header promises {file.frames / file.samplerate:.1f} s. Export it again."
                )
            if isinstance(file, _Stream) and file.format == "OGG":
                file.check_whole()
            buffer = np.concatenate(blocks)
            yield buffer[: stop - start]


def _next_block(
    path: Path, file: _Stream | Decoder, position: int, stop: int
) -> NDArray[np.float32]:
    channels = file.block_of(stop - position) if isinstance(file, _Stream) else file.block()
    if not np.isfinite(channels).all():
        raise InputError(
            f"{path}: some samples after {position / file.samplerate:.1f} s are NaN or infinite. "
            "Export the recording again."
        )
    if file.channels == 1:
        return channels[:, 0]
    return channels @ np.full(file.channels, 1 / file.channels, np.float32)


@contextmanager
def _opened(path: Path) -> Iterator[_Stream | Decoder]:
    """A recording within the limits. A decoding error inside the block names the file."""
    with reading(path, "sound file"):
        if container := _container(path):
            from medclf.io.mpeg import Decoder

            file: _Stream | Decoder = Decoder(path, container, MAX_HOURS)
        else:
            file = _Stream(path)
        with closing(file):
            if isinstance(file, _Stream):
                file.check_whole()
            _check(path, file)
            yield file


def _container(path: Path) -> str | None:
    """FFmpeg's name for the format of an MPEG file, by its first bytes; None for any other."""
    with path.open("rb") as file:
        head = file.read(10)
        if head.startswith(b"ID3"):  # a tag, whose length is written in bytes of seven bits
            file.seek(sum(byte << 7 * at for at, byte in enumerate(head[:5:-1])), 1)
            head = file.read(10)
    if head[4:8] == b"ftyp":
        return "mp4"
    if re.match(rb"\xff[\xf0\xf1\xf8\xf9]", head):
        return "aac"
    is_other = head.startswith((b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM"))
    is_mp3 = re.match(rb"\xff[\xe0-\xff]", head) or path.suffix.lower() == ".mp3"
    return "mp3" if is_mp3 and not is_other else None


def _check(path: Path, file: _Stream | Decoder) -> None:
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
