"""What a step tells the layers below the kinds, which know no kind of data themselves."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from medclf.core.settings import BaseSettings

# The kinds of picture whose pixels are levels under a colour map. The second is labelled by what
# lies at its middle in time.
SCALOGRAMS = ("scalogram", "centred-scalogram")


class Metric(NamedTuple):
    """A score that a field has of its own."""

    title: str
    score: Callable[[Any, int], Any]  # of a `metrics.Tally`, and the index of the normal class
    meaning: str = ""  # a sentence for a reader who does not know it


@dataclass(frozen=True, kw_only=True)
class Traits:
    """All are optional."""

    methods: str = ""  # what was done, with the settings that applied; without a last full stop
    subject: str = ""  # what the samples are, in a clinician's words, as "stretches of lung sound"
    glossary: Mapping[str, str] = field(default_factory=dict)  # what its `meta_*` columns hold
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    picture: str | None = None  # the kind of its pictures: photo, grey, or one of `SCALOGRAMS`
    window: tuple[float, float] | None = None  # through which it saw grey values
    patch_size: int | None = None  # the side of its pictures, where they may be cut from scans
    hides_paths: bool = False  # whether its inputs' paths may name patients

    @classmethod
    def merged(cls, traits: Iterable[Traits]) -> Traits:
        """Those of several steps; the first to say something of the samples is believed."""
        told = [item for each in traits for item in vars(each).items() if item[1]]
        return cls(**dict(reversed(told)))


@dataclass(frozen=True, kw_only=True)
class StepSettings(BaseSettings):
    """The settings of a step. They give its traits, so that a report need not import the step."""

    def traits(self) -> Traits:
        """What the step tells of the samples that it made under these settings."""
        return Traits()
