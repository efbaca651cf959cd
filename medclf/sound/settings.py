"""Everything that decides a segment's picture or features."""

import math
from dataclasses import dataclass

from medclf.core.errors import UsageError
from medclf.core.settings import check_count, derived, one_of, option, pair
from medclf.core.traits import StepSettings, Traits
from medclf.sound.defaults import BAND, DECOMPOSITION, MORSE, PLOTS, SECONDS, TRIALS, WINDOW_SECONDS
from medclf.sound.scores import SCORES
from medclf.sound.segments import TASKS

LOWEST_HERTZ, HIGHEST_HERTZ, NARROWEST_HERTZ = 20, 3000, 400
OPEN_BAND = (0.0, 0.0)  # until the recordings have been seen
SEGMENTS = ("both", "events", "windows")
_GLOSSARY = {
    "meta_segment": "whether a labeller marked the stretch, or a sliding window cut it",
    "meta_start": "where in its recording the stretch begins",
    "meta_end": "where in its recording the stretch ends",
    "meta_duration": "how long the labeller drew the event, which a new recording cannot tell",
    "meta_rate": "the sampling rate of the recording, which may tell the stethoscope",
    "meta_device": "the stethoscope or microphone",
    "meta_position": "the place on the chest",
    "meta_imf": "which mode of the decomposition the picture shows",
    "meta_imf_correlation": "how closely that mode follows the whole sound",
}


def _band(given: str | tuple[float, float]) -> tuple[float, float]:
    low, high = pair(given)
    if not (low >= LOWEST_HERTZ and low + NARROWEST_HERTZ <= high <= HIGHEST_HERTZ):
        raise UsageError(
            f"--band is {given}; give LOW,HIGH in hertz, from {LOWEST_HERTZ} to {HIGHEST_HERTZ} "
            f"and at least {NARROWEST_HERTZ} apart, such as 50,1800."
        )
    return low, high


@dataclass(frozen=True, kw_only=True)
class Settings(StepSettings):
    """Of `--set audio`. `freezing.choose_settings` fills in what is left open."""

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
        shown=f"{BAND[0]:g},{BAND[1]:g}, or what all recordings hold",
    )
    seconds: int = option(SECONDS, "The length of a segment.", "N")
    # A recipe of format 1 lacks the next three, and is repeated as it was made.
    segments: str = option(
        "",
        "What an annotated recording gives: events, windows or both.",
        "NAME",
        shown="both; events for a diagnosis",
        measures=False,
    )
    window_seconds: int | None = option(
        None, "The length of a window for cycle and abnormal.", "N", shown="that of most events"
    )
    context: bool | None = option(
        None, "Take in the sound around each segment.", shown="for events in whole recordings"
    )
    decomposition: str = option(
        "",
        "emd, eemd, ceemdan or none.",
        "NAME",
        shown=f"{DECOMPOSITION}; none for pictures of abnormal",
    )
    sifts: int | None = option(
        None, "Sift each IMF this often.", "N", shown="until it barely changes"
    )
    trials: int | None = option(None, "Noisy copies for eemd and ceemdan.", "N", shown=str(TRIALS))
    wavelet: str = option(MORSE, "morse, or one of PyWavelets, as cmor1.5-1.0.", "NAME")
    seed: int | None = derived(None)  # of the noisy copies
    # Whether the database or the labels are those of lung sounds. Format 1 took all for such.
    lung_sounds: bool = derived(True, measures=False)

    def __post_init__(self) -> None:
        if self.task:
            one_of("--task", self.task, TASKS)
        check_count("--seconds", self.seconds, 1, 20)
        check_count("--window-seconds", self.window_seconds, 1, 20)
        if self.segments:
            one_of("--segments", self.segments, SEGMENTS)
        check_count("--sifts", self.sifts, 1, 100)
        check_count("--trials", self.trials, 1, 200)

    @property
    def window(self) -> int:
        """The seconds of a sliding window, and with `context` of every picture."""
        if not TASKS[self.task].per_event:
            return self.seconds
        return self.window_seconds or min(WINDOW_SECONDS, self.seconds)

    def seconds_shown(self, duration: float) -> int:
        """How many seconds the picture of a signal spans: as few as will hold it.

        Most breaths are short, and their crackles would blur in a picture of six seconds.

        >>> [Settings(task="cycle").seconds_shown(length) for length in (0.4, 2, 2.7, 6)]
        [2, 2, 3, 6]
        """
        return max(self.window, min(self.seconds, math.ceil(duration - 0.01)))

    def traits(self) -> Traits:
        """Lung sounds have the scores of their field."""
        modes = "" if self.decomposition == "none" else f"the modes of its {self._modes}, "
        around = ", and by the same in up to 16 s of sound around it" if self.context else ""
        return self._traits(
            f"Each was described by its cepstrum, {modes}{self._wavelet} wavelet bands, and "
            f"measures of clicks and tones{around}"
        )

    @property
    def _modes(self) -> str:
        sifts = f" with {self.sifts} sifts a mode" if self.sifts else ""
        copies = (
            f" ({self.decomposition.upper()}, {self.trials} noisy copies)" if self.trials else ""
        )
        return f"empirical mode decomposition{copies}{sifts}"

    @property
    def _wavelet(self) -> str:
        return "Morse" if self.wavelet == MORSE else self.wavelet

    def _traits(self, made: str, picture: str | None = None) -> Traits:
        what = "lung sound" if self.lung_sounds else "sound"
        events, windows = "their marked events", f"sliding windows of {self.window} s"
        cut = {"both": f"{events} and {windows}", "windows": windows}.get(
            self.segments, f"{events}, or without any into {windows}"
        )
        return Traits(
            methods=f"Recordings of {what}s were filtered to {self.band[0]:g} to {self.band[1]:g} "
            f"Hz and cut into {cut}. {made}",
            subject=f"stretches of {what}",
            glossary=_GLOSSARY,
            metrics=SCORES if self.lung_sounds else {},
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
        None, "How many segments get a figure.", "N", shown=str(PLOTS), recorded=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.plots is not None and self.plots < 1:
            raise UsageError(f"--plots is {self.plots}; give 1 or more.")

    def traits(self) -> Traits:
        """Its pictures are levels under a colour map."""
        span = f" of {self.window} s of sound around its middle" if self.context else ""
        mode = f", from the mode of its {self._modes} that is most correlated with it"
        made = f"Each was drawn as a {self._wavelet} wavelet scalogram{span}"
        centred = self.context and TASKS[self.task].per_event
        return self._traits(
            made + ("" if self.decomposition == "none" else mode),
            "centred-scalogram" if centred else "scalogram",
        )
