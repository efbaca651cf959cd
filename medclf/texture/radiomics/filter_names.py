"""Filters as users name them: `log:1.5`, `coif1`, `db3:LLH:rot`, `haar:2:HHH`."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from medclf.core.errors import UsageError
from medclf.core.settings import names

MAX_RESPONSES = 64
MAX_SIGMA = 50.0  # mm
_BANDS = ["".join(band[::-1]) for band in product("LH", repeat=3)]
_UNLIKE_BANDS = ["LLL", "LLH", "LHH", "HHH"]  # the others are rotations of these
_LOG = re.compile(r"log(?::(\d*\.?\d+)(?:mm)?)?(:2d)?")
_PART = re.compile(r"(?P<band>[lh]{3})|(?P<level>[1-4])|(?P<rot>rot)")


class Laplacian(NamedTuple):
    """The Laplacian of Gaussian, cut at 4 sigma; if `planar`, within each axial slice."""

    sigma: float  # mm
    planar: bool

    def __str__(self) -> str:
        return f"log:{self.sigma:g}" + ":2d" * self.planar


class Wavelet(NamedTuple):
    """One band of an undecimated separable wavelet; if `rotated`, the mean of its 24 rotations."""

    family: str
    band: str  # low or high pass, along x, y and z
    level: int
    rotated: bool

    def __str__(self) -> str:
        level = f":{self.level}" * (self.level > 1)
        return f"{self.family}:{self.band}{level}" + ":rot" * self.rotated


def parse_filters(given: str | Sequence[str]) -> tuple[str, ...]:
    """The full name of each response that the names stand for.

    >>> parse_filters("log, haar:2:rot")[:3]
    ('log:2', 'haar:LLL:2:rot', 'haar:LLH:2:rot')
    """
    found = dict.fromkeys(str(each) for name in names(given) for each in filters_of(name))
    if len(found) > MAX_RESPONSES:
        raise UsageError(f"--filters names {len(found)} responses; the limit is {MAX_RESPONSES}.")
    return tuple(found)


@cache
def filters_of(name: str) -> list[Laplacian | Wavelet]:
    """A wavelet without a band stands for all its bands."""
    if log := _LOG.fullmatch(name.lower()):
        sigma = float(log[1] or 2)
        if not 0 < sigma <= MAX_SIGMA:
            raise UsageError(f"--filters {name}: give a sigma above 0 and up to {MAX_SIGMA:g} mm.")
        return [Laplacian(sigma, bool(log[2]))]
    import pywt

    family, *parts = name.lower().split(":")
    family = "coif1" if family == "wavelet" else family
    said = {match.lastgroup: match[0] for part in parts if (match := _PART.fullmatch(part))}
    if family not in pywt.wavelist(kind="discrete") or len(said) < len(parts):
        raise UsageError(
            f"--filters does not take '{name}'. Give log:SIGMA in mm, with :2d for slices; or a "
            "wavelet such as haar, db3 or coif1, with any of a band (:LLH), a level (:1 to :4) "
            "and :rot for the mean over rotations."
        )
    rotated = "rot" in said
    bands = [said["band"].upper()] if "band" in said else _UNLIKE_BANDS if rotated else _BANDS
    return [Wavelet(family, band, int(said.get("level", 1)), rotated) for band in bands]


def column_prefix(name: str) -> str:
    """A response's name in its columns: `log:1.5` gives `log_1p5`."""
    return name.replace(":", "_").replace(".", "p")
