"""The settings that a collection of recordings decides, and that a model then repeats."""

from dataclasses import replace
from pathlib import Path
from statistics import median

from medclf.core.errors import InputError, UsageError
from medclf.core.events import note
from medclf.core.options import Options
from medclf.core.settings import one_of
from medclf.io.audio import Header
from medclf.sound.annotations import Annotations
from medclf.sound.conditioning import Band, highest_frequency
from medclf.sound.decomposition import DECOMPOSITIONS, ENSEMBLES, NONE
from medclf.sound.defaults import BAND, DECOMPOSITION, TRIALS, WINDOW_SECONDS
from medclf.sound.recordings import Recordings
from medclf.sound.segments import TASKS, is_lung_sound
from medclf.sound.settings import OPEN_BAND, Settings
from medclf.sound.wavelets import response

WHOLE_SECONDS = 5  # shorter files without annotations are taken for events that were cut out


def choose_settings[S: Settings](recordings: Recordings, settings: S, options: Options) -> S:
    """Check the user's choices, and take what they leave open from the recordings."""
    settings = _with_decomposition(settings, options)
    response(str(settings.wavelet))
    # Files that cannot be read are listed later.
    found = zip(recordings.paths, recordings.headers, strict=True)
    headers = {path: header for path, header in found if isinstance(header, Header)}
    marks = [each for each in recordings.marks if isinstance(each, Annotations)]
    events = [event for each in marks for event in each.events]
    labels = {label for *_, label in events if label} | {each.label for each in marks if each.label}
    if not settings.task:
        settings = replace(
            settings, task="cycle" if labels and not recordings.diagnosed else "disease"
        )
        note(f"The task is {settings.task}; choose another with --task.")
    per_event, labelled = TASKS[settings.task].per_event, "label" in recordings.rows
    if settings.window_seconds and not per_event:
        raise UsageError(
            f"--window-seconds is for the tasks cycle and abnormal. For {settings.task}, give "
            "--seconds."
        )
    marked = any(path and path.suffix.lower() == ".json" for path in recordings.annotations)
    if marked and not per_event and not labelled:
        raise InputError(
            f"{recordings.path}: SPRSound has no diagnoses for --task {settings.task}. Use --task "
            "abnormal or cycle, or give diagnoses with --labels."
        )
    labels.update(recordings.rows["label"].drop_nulls() if labelled else ())
    whole = bool(events) or median([h.seconds for h in headers.values()] or [0]) >= WHOLE_SECONDS
    usual = max(1, int(median([end - start for start, end, _ in events] or [WINDOW_SECONDS])))
    window = settings.window_seconds or min(usual, settings.seconds)
    return replace(
        settings,
        band=_common_band(headers) if settings.band == OPEN_BAND else settings.band,
        segments=settings.segments or ("both" if per_event else "events"),
        window_seconds=window if per_event else None,
        context=per_event and whole if settings.context is None else settings.context,
        lung_sounds=bool(recordings.database) or any(map(is_lung_sound, labels)),
    )


def _with_decomposition[S: Settings](settings: S, options: Options) -> S:
    name = one_of("--decomposition", settings.decomposition or DECOMPOSITION, DECOMPOSITIONS)
    if settings.trials and name not in ENSEMBLES:
        raise UsageError("--trials needs --decomposition eemd or ceemdan.")
    if settings.sifts and name == NONE:
        raise UsageError("--sifts needs --decomposition emd, eemd or ceemdan.")
    if name in ENSEMBLES:
        settings = replace(settings, trials=settings.trials or TRIALS, seed=options.seed)
    return replace(settings, decomposition=name)


def _common_band(headers: dict[Path, Header]) -> Band:
    """The usual band, as far as every recording can hold it."""
    lowest = min(headers, key=lambda path: headers[path].rate, default=None)
    if lowest is None or (high := highest_frequency(headers[lowest].rate)) >= BAND[1]:
        return BAND
    note(
        f"The band is {BAND[0]:g} to {high:g} Hz for every recording, since the lowest rate is "
        f"{headers[lowest].rate:,} Hz ({lowest.name})."
    )
    return BAND[0], high
