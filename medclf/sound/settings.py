"""Everything that decides a segment's picture or features."""

from dataclasses import dataclass

from medclf.core.errors import UsageError
from medclf.core.metrics import Floats, Tally, ratio
from medclf.core.settings import check_count, derived, one_of, option, pair
from medclf.core.traits import Metric, StepSettings, Traits
from medclf.sound.segments import TASKS

LOWEST_HERTZ, HIGHEST_HERTZ, NARROWEST_HERTZ = 20, 3000, 400
OPEN_BAND = (0.0, 0.0)  # until the recordings have been seen


def _band(given: str | tuple[float, float]) -> tuple[float, float]:
    low, high = pair(given)
    if not (low >= LOWEST_HERTZ and low + NARROWEST_HERTZ <= high <= HIGHEST_HERTZ):
        raise UsageError(
            f"--band is {given}; give LOW,HIGH in hertz, from {LOWEST_HERTZ} to {HIGHEST_HERTZ} "
            f"and at least {NARROWEST_HERTZ} apart, such as 50,1800."
        )
    return low, high


def icbhi_score(t: Tally, normal: int) -> Floats:
    """Mean of the shares of normal samples called normal, and of others given their own class."""
    hits = t.hits[..., normal]
    sensitivity = ratio(t.hits.sum(axis=-1) - hits, t.others[..., normal])
    return (sensitivity + ratio(hits, t.actual[..., normal])) / 2


@dataclass(frozen=True, kw_only=True)
class Settings(StepSettings):
    """Of `--set audio`. `plan.choose_settings` fills in what is left open."""

    task: str = option(
        "",
        "disease or chronic for the diagnosis, cycle or abnormal for each event.",
        "NAME",
        shown="by the labels",
        measures=False,
    )
    band: tuple[float, float] = option(
        OPEN_BAND,
        "The pass band in hertz.",
        "LOW,HIGH",
        parse=_band,
        shown="50,2500, or what all recordings hold",
    )
    seconds: int = option(6, "The length of a segment.", "N")
    decomposition: str = option(
        "", "emd, eemd, ceemdan or none.", "NAME", shown="emd; none for pictures of abnormal"
    )
    sifts: int | None = option(
        None, "Sift each IMF this often.", "N", shown="until it barely changes"
    )
    trials: int | None = option(None, "Noisy copies for eemd and ceemdan.", "N", shown="30")
    wavelet: str = option("morse", "morse, or one of PyWavelets, as cmor1.5-1.0.", "NAME")
    seed: int | None = derived(None)  # of the noisy copies
    # Whether the database or the labels are those of lung sounds. Format 1 took all for such.
    lung_sounds: bool = derived(True, measures=False)

    def __post_init__(self) -> None:
        if self.task:
            one_of("--task", self.task, TASKS)
        check_count("--seconds", self.seconds, 1, 20)
        check_count("--sifts", self.sifts, 1, 100)
        check_count("--trials", self.trials, 1, 200)

    def traits(self) -> Traits:
        """Lung sounds have the score of their field."""
        return self._traits("described by audio features")

    def _traits(self, made: str, picture: str | None = None) -> Traits:
        what = "Lung sounds" if self.lung_sounds else "Recordings"
        return Traits(
            methods=f"{what} were cut into segments and {made}",
            metrics={"icbhi_score": Metric("ICBHI score", icbhi_score)} if self.lung_sounds else {},
            picture=picture,
        )


@dataclass(frozen=True, kw_only=True)
class ScalogramSettings(Settings):
    """Of `scalogram`."""

    colormap: str = option("viridis", "viridis, hsv, jet, hot or gray.", "NAME", measures=False)
    plot: bool = option(
        False, "Add figures of waveform, IMFs and scalograms under plots/.", recorded=False
    )
    plots: int | None = option(
        None, "How many segments get a figure.", "N", shown="12", recorded=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.plots is not None and self.plots < 1:
            raise UsageError(f"--plots is {self.plots}; give 1 or more.")

    def traits(self) -> Traits:
        """Its pictures are levels under a colour map."""
        return self._traits("drawn as wavelet scalograms", "scalogram")
