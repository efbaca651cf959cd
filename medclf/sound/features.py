"""The `audio` features of segments: spectra, IMFs, wavelet bands, crackles and wheezes.

Each measure is a track over a whole stretch of sound, scaled to unit power, and a segment's feature
is the track's mean, standard deviation or quantile inside it. So overlapping segments share the
work. There is no sum, count or extreme over time, and no padding: how long a labeller drew an
event predicts its class, and a new recording has no labeller.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
from librosa import stft
from librosa.feature import (
    mfcc,
    spectral_bandwidth,
    spectral_centroid,
    spectral_flatness,
    spectral_rolloff,
)
from librosa.filters import mel
from scipy.ndimage import uniform_filter1d

from medclf.sound.clicks import clicks
from medclf.sound.conditioning import SAMPLE_RATE, SPECTRAL_RATE, Band, Signal
from medclf.sound.defaults import BAND, MORSE
from medclf.sound.sifting import RESIDUE_SHARE
from medclf.sound.tracks import FLOOR, Frames, Named, Values, smooth
from medclf.sound.transform import MIN_SAMPLES, column_power

MFCCS = 16
IMFS = 5
WAVELET_BANDS = 12

_STRIDE = SAMPLE_RATE // SPECTRAL_RATE
_SHORT_FRAME, _LONG_FRAME, _FRAME_HOP = 256, 512, 64  # 35, 70 and 9 ms
_LAG = 3  # frames over which a change is measured: 26 ms
_COLUMN = 45  # samples at `SAMPLE_RATE`: 2 ms
_COLUMN_SAMPLES = 3  # enough for so short a column; features without context keep those of format 1
_CUT_COLUMNS = 4  # left out at both ends, where the cut shows as a click
_CRACKLE_BANDS = slice(2, 10)
_SMOOTHING_COLUMNS = (1, 3, 7, 15, 31, 63)
_BACKGROUND_COLUMNS = 41
_WHEEZE_EDGES = (80, 140, 220, 340, 520, 800, 1400)  # hertz
_MIN_CHANGE = 0.003  # a change of log power that counts as none
# The features that are also summed up over the whole stretch, which tells sounds that come with
# each breath from noises that come once.
_SUMMED_UP = (
    "mfcc_change", "burst_with_next", "burst_with_second", "synchrony", "tone_p90", "tone_lasting",
    "tone_strongest_p90", "clicks_soft", "clicks_loud", "clicks_high", "click_spectrum",
)  # fmt: skip


def measure(
    signal: Signal,
    imfs: Iterable[Signal] | None,
    spans: Sequence[slice],
    *,
    band: Band = BAND,
    wavelet: str = MORSE,
    context: bool = False,
) -> dict[str, Values]:
    """Each feature by name, with a value for each of the `spans` of a conditioned signal.

    A span is in samples and lasts at least 0.1 s. With `context`, the signal is of several breaths.
    That adds `clicks`, and the mean and spread of some features over its windows of 1 s.
    """
    starts = range(0, max(len(signal) - SAMPLE_RATE, 0) + 1, SAMPLE_RATE // 2) if context else ()
    windows = [(start, start + SAMPLE_RATE) for start in starts]
    ends, which = np.unique(
        [*((s.start, s.stop) for s in spans), *windows], axis=0, return_inverse=True
    )
    groups = dict(_groups(signal, imfs, [slice(*each) for each in ends], band, wavelet, context))
    found = {name: values[:, which[: len(spans)]] for name, values in groups.items()}
    for name in _SUMMED_UP if context else ():
        around = groups[name][:, which[len(spans) :]]
        for statistic, values in (("mean", around.mean(axis=1)), ("std", around.std(axis=1))):
            found[f"context_{statistic}_{name}"] = values[:, None].repeat(len(spans), axis=1)
    return {
        f"{name}_{number}" if len(values) > 1 else name: value
        for name, values in found.items()
        for number, value in enumerate(values, 1)
    }


def _groups(
    signal: Signal,
    imfs: Iterable[Signal] | None,
    spans: Sequence[slice],
    band: Band,
    wavelet: str,
    context: bool,
) -> Named:
    scale = signal.std()
    unit = signal / scale
    coarse = unit[::_STRIDE].astype(np.float32)
    # Two neighbouring rows make a band, numbered from the lowest.
    rows = column_power(
        unit,
        band=band,
        wavelet=wavelet,
        rows=2 * WAVELET_BANDS,
        hop=_COLUMN,
        min_samples=_COLUMN_SAMPLES if context else MIN_SAMPLES,
    )
    bands = (rows[::2] + rows[1::2])[::-1, _CUT_COLUMNS:-_CUT_COLUMNS] / 2 + FLOOR
    columns = Frames(spans, hop=_COLUMN, length=_COLUMN, first=_CUT_COLUMNS * _COLUMN)
    yield from _cepstra(coarse, spans, band)
    if imfs is not None:
        yield "imf_energy", _imf_energies(imfs, spans, scale)
    yield "wavelet_energy", np.log10(columns.mean(bands))
    yield from _crackles(bands[_CRACKLE_BANDS], columns)
    yield from _texture(bands, columns)
    yield from _wheezes(coarse, spans)
    if context:
        yield from clicks(coarse, _STRIDE, spans)


def _spectra(samples: Values, frame: int) -> Values:
    """Magnitudes, shape (bins, frames), of the Hann frames that lie wholly inside the sound."""
    return np.abs(stft(samples, n_fft=frame, hop_length=_FRAME_HOP, center=False))


def _frames(spans: Sequence[slice], frame: int, lag: int = 0) -> Frames:
    """Those of `_spectra`; with `lag`, pairs of them that far apart."""
    length = _STRIDE * (frame + lag * _FRAME_HOP - 1) + 1
    return Frames(spans, hop=_STRIDE * _FRAME_HOP, length=length)


@lru_cache(maxsize=4)
def _mel_filters(band: Band) -> Values:
    count = min(2 * MFCCS, int((band[1] - band[0]) / 25))  # each filter needs a bin of its own
    return mel(
        sr=SPECTRAL_RATE, n_fft=_SHORT_FRAME, n_mels=count, fmin=band[0], fmax=band[1], htk=True
    )


def _cepstra(samples: Values, spans: Sequence[slice], band: Band) -> Named:
    """MFCCs and spectral shape: their means, and their mean change over 26 ms."""
    frames, pairs = _frames(spans, _SHORT_FRAME), _frames(spans, _SHORT_FRAME, _LAG)
    spectra = _spectra(samples, _SHORT_FRAME) + FLOOR
    mfccs = mfcc(S=10 * np.log10(_mel_filters(band) @ spectra**2 + FLOOR), n_mfcc=MFCCS)
    yield "mfcc_mean", frames.mean(mfccs)
    yield "mfcc_std", frames.std(mfccs)
    yield "mfcc_change", pairs.mean(_change(mfccs))
    centroid = spectral_centroid(S=spectra, sr=SPECTRAL_RATE)
    in_band = spectra[: int(band[1] / SPECTRAL_RATE * _SHORT_FRAME)]
    shapes = {
        "centroid": centroid,
        "bandwidth": spectral_bandwidth(S=spectra, sr=SPECTRAL_RATE, centroid=centroid),
        "rolloff": spectral_rolloff(S=spectra, sr=SPECTRAL_RATE) + 1,
        "flatness": spectral_flatness(S=in_band),
    }
    for name, track in shapes.items():
        yield f"spectral_{name}_mean", frames.mean(np.log(track))
        yield f"spectral_{name}_change", pairs.mean(_change(np.log(track)))


def _imf_energies(imfs: Iterable[Signal], spans: Sequence[slice], scale: float) -> Values:
    """log10 of the first IMFs' mean power. Later ones have too few cycles in a short event."""
    power = np.zeros((IMFS, len(spans)))
    for row, imf in zip(power, imfs, strict=False):
        row[:] = [imf[span] @ imf[span] / len(imf[span]) for span in spans]
    return np.log10(power / scale**2 + RESIDUE_SHARE**2)


def _crackles(power: Values, columns: Frames) -> Named:
    """How each band's power, shape (bands, columns of 2 ms), jumps above its own background.

    Loud stretches weigh more than the pauses between breaths.
    """
    smoothed = [np.log(smooth(power, width).clip(FLOOR)) for width in _SMOOTHING_COLUMNS]
    weights = np.exp(smoothed[-1] / 2)
    for width, (fine, coarse) in zip(_SMOOTHING_COLUMNS[1:], pairwise(smoothed), strict=True):
        change = columns.mean(np.abs(fine - coarse), weights)
        yield f"modulation_{2 * width}ms", np.log(change + _MIN_CHANGE)
    jumps = smoothed[0] - smooth(smoothed[0], _BACKGROUND_COLUMNS)
    yield from zip(("burst_p50", "burst_p90"), columns.percentiles(jumps, (50, 90)), strict=True)
    # A crackle is broad: it lifts neighbouring bands at once.
    own = columns.mean(jumps**2, weights) + _MIN_CHANGE
    for step, name in enumerate(("burst_with_next", "burst_with_second"), 1):
        yield name, columns.mean(jumps[step:] * jumps[:-step], weights[step:]) / own[step:]


def _texture(power: Values, columns: Frames) -> Named:
    """How peaked each band's power is within 0.1 s, and how neighbouring bands move together."""
    relative = power / smooth(power, 51).clip(FLOOR)
    yield "peakedness", columns.mean(np.log(smooth(relative**2, 51).clip(FLOOR)))
    level = np.log(relative)
    mean = columns.mean(level)
    spread = np.sqrt((columns.mean(level**2) - mean**2).clip(0)) + FLOOR
    covariance = columns.mean(level[1:] * level[:-1]) - mean[1:] * mean[:-1]
    yield "synchrony", (covariance / (spread[1:] * spread[:-1])).clip(-1, 1)


def _wheezes(samples: Values, spans: Sequence[slice]) -> Named:
    """How far narrow peaks stand out of the spectrum around them, and whether they last."""
    frames, pairs = _frames(spans, _LONG_FRAME), _frames(spans, _LONG_FRAME, _LAG)
    edges = [edge * _LONG_FRAME // SPECTRAL_RATE for edge in _WHEEZE_EDGES]
    power = _spectra(samples, _LONG_FRAME)[: edges[-1] + 6] ** 2 + FLOOR
    instant, steady = (
        level - uniform_filter1d(level, 11, axis=0)
        for level in (np.log(power), np.log(smooth(power, 5).clip(FLOOR)))
    )
    ranges = [slice(low, high) for low, high in pairwise(edges)]
    peaks = np.array([steady[bins].max(axis=0) for bins in ranges])
    yield "tone_mean", frames.mean(peaks, np.sqrt([power[bins].sum(axis=0) for bins in ranges]))
    yield "tone_p90", frames.percentiles(peaks, (90,))[0]
    lasting = instant[:, _LAG:] * instant[:, :-_LAG]
    yield "tone_lasting", pairs.mean(np.array([lasting[bins].mean(axis=0) for bins in ranges]))
    strongest = frames.percentiles(peaks[1:].max(axis=0, keepdims=True), (50, 90))
    yield from zip(("tone_strongest_p50", "tone_strongest_p90"), strongest, strict=True)


def _change(tracks: Values) -> Values:
    return np.abs(tracks[:, _LAG:] - tracks[:, :-_LAG])
