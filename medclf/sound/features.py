"""The `audio` features of a segment: spectra, IMFs, wavelet bands, crackles and wheezes.

How long a labeller drew an event predicts its class, and a new recording has no labeller. So each
feature is a mean, standard deviation or quantile over time of something measured in a window of
fixed length: no sum, count or extreme over time, and no padding. The segment is scaled to unit
power first.
"""

from collections.abc import Iterator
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
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from medclf.sound.conditioning import BAND, SAMPLE_RATE, Band, Signal
from medclf.sound.sifting import RESIDUE_SHARE
from medclf.sound.transform import column_power
from medclf.sound.wavelets import MORSE

Values = NDArray[np.floating]
Named = Iterator[tuple[str, Values]]

MFCCS = 16
IMFS = 5
WAVELET_BANDS = 12

# The signal holds nothing near a third of `SAMPLE_RATE`, so spectra use every third sample.
_STRIDE = 3
_SPECTRAL_RATE = SAMPLE_RATE // _STRIDE
_SHORT_FRAME, _LONG_FRAME, _FRAME_HOP = 256, 512, 64  # 35, 70 and 9 ms
_COLUMN = 45  # samples at `SAMPLE_RATE`: 2 ms
_CUT_COLUMNS = 4  # left out at both ends, where the cut shows as a click
_CRACKLE_BANDS = slice(2, 10)
_SMOOTHING_COLUMNS = (1, 3, 7, 15, 31, 63)
_BACKGROUND_COLUMNS = 41
_WHEEZE_EDGES = (80, 140, 220, 340, 520, 800, 1400)  # hertz
_FLOOR = 1e-7
_MIN_CHANGE = 0.003  # a change of log power that counts as none


def measure(
    signal: Signal, imfs: Signal | None, *, band: Band = BAND, wavelet: str = MORSE
) -> dict[str, float]:
    """The features, by name, of a conditioned signal of at least 0.1 s that is not silent."""
    scale = signal.std()
    unit = signal / scale
    coarse = unit[::_STRIDE].astype(np.float32)
    # Two neighbouring rows make a band, numbered from the lowest.
    rows = column_power(unit, band=band, wavelet=wavelet, rows=2 * WAVELET_BANDS, hop=_COLUMN)
    bands = (rows[::2] + rows[1::2])[::-1, _CUT_COLUMNS:-_CUT_COLUMNS] / 2 + _FLOOR
    groups = (
        *_cepstra(coarse, band),
        *([] if imfs is None else [("imf_energy", _imf_energies(imfs, scale))]),
        ("wavelet_energy", np.log10(bands.mean(axis=1))),
        *_crackles(bands[_CRACKLE_BANDS]),
        *_texture(bands),
        *_wheezes(coarse),
    )
    return {
        f"{name}_{number}" if len(values) > 1 else name: value
        for name, values in groups
        for number, value in enumerate(values.tolist(), 1)
    }


def columns(*, imfs: bool) -> list[str]:
    """The names that `measure` gives, which depend on nothing else."""
    tone = np.sin(np.arange(SAMPLE_RATE // 10) / 10)
    return list(measure(tone, tone[None] if imfs else None))


def _spectra(samples: Values, frame: int) -> Values:
    """Magnitudes, shape (bins, frames), of the Hann frames that lie wholly inside the sound."""
    return np.abs(stft(samples, n_fft=frame, hop_length=_FRAME_HOP, center=False))


@lru_cache(maxsize=4)
def _mel_filters(band: Band) -> Values:
    count = min(2 * MFCCS, int((band[1] - band[0]) / 25))  # each filter needs a bin of its own
    return mel(
        sr=_SPECTRAL_RATE, n_fft=_SHORT_FRAME, n_mels=count, fmin=band[0], fmax=band[1], htk=True
    )


def _cepstra(samples: Values, band: Band) -> Named:
    """MFCCs and spectral shape: their means, and their mean change over 26 ms."""
    spectra = _spectra(samples, _SHORT_FRAME) + _FLOOR
    power = spectra**2
    mfccs = mfcc(S=10 * np.log10(_mel_filters(band) @ power + _FLOOR), n_mfcc=MFCCS)
    yield "mfcc_mean", mfccs.mean(axis=1)
    yield "mfcc_std", mfccs.std(axis=1, ddof=1)
    yield "mfcc_change", _change(mfccs)
    centroid = spectral_centroid(S=spectra, sr=_SPECTRAL_RATE)
    in_band = spectra[: int(band[1] / _SPECTRAL_RATE * _SHORT_FRAME)]
    shapes = {
        "centroid": centroid,
        "bandwidth": spectral_bandwidth(S=spectra, sr=_SPECTRAL_RATE, centroid=centroid),
        "rolloff": spectral_rolloff(S=spectra, sr=_SPECTRAL_RATE) + 1,
        "flatness": spectral_flatness(S=in_band),
    }
    for name, track in shapes.items():
        yield f"spectral_{name}_mean", np.log(track).mean(axis=1)
        yield f"spectral_{name}_change", _change(np.log(track))


def _imf_energies(imfs: Signal, scale: float) -> Values:
    """log10 of the first IMFs' mean power. Later ones have too few cycles in a short event."""
    power = [imf @ imf / len(imf) / scale**2 for imf in imfs[:IMFS]]
    return np.log10(np.pad(power, (0, IMFS - len(power))) + RESIDUE_SHARE**2)


def _crackles(power: Values) -> Named:
    """How each band's power, shape (bands, columns of 2 ms), jumps above its own background.

    Loud stretches weigh more than the pauses between breaths.
    """
    smoothed = [np.log(_smooth(power, columns).clip(_FLOOR)) for columns in _SMOOTHING_COLUMNS]
    weights = _shares(np.exp(smoothed[-1] / 2))
    for columns, (fine, coarse) in zip(_SMOOTHING_COLUMNS[1:], pairwise(smoothed), strict=True):
        change = (np.abs(fine - coarse) * weights).sum(axis=1)
        yield f"modulation_{2 * columns}ms", np.log(change + _MIN_CHANGE)
    jumps = smoothed[0] - _smooth(smoothed[0], _BACKGROUND_COLUMNS)
    for percent, values in zip((50, 90), np.percentile(jumps, (50, 90), 1), strict=True):
        yield f"burst_p{percent}", values
    # A crackle is broad: it lifts neighbouring bands at once.
    for step, name in enumerate(("burst_with_next", "burst_with_second"), 1):
        weighted = jumps[step:] * weights[step:]
        together = (weighted * jumps[:-step]).sum(axis=1)
        yield name, together / ((weighted * jumps[step:]).sum(axis=1) + _MIN_CHANGE)


def _texture(power: Values) -> Named:
    """How peaked each band's power is within 0.1 s, and how neighbouring bands move together."""
    relative = power / _smooth(power, 51).clip(_FLOOR)
    yield "peakedness", np.log(_smooth(relative**2, 51).clip(_FLOOR)).mean(axis=1)
    log_power = np.log(relative)
    log_power -= log_power.mean(axis=1, keepdims=True)
    log_power /= log_power.std(axis=1, keepdims=True) + _FLOOR
    yield "synchrony", (log_power[1:] * log_power[:-1]).mean(axis=1)


def _wheezes(samples: Values) -> Named:
    """How far narrow peaks stand out of the spectrum around them, and whether they last."""
    power = _spectra(samples, _LONG_FRAME) ** 2 + _FLOOR
    edges = [edge * _LONG_FRAME // _SPECTRAL_RATE for edge in _WHEEZE_EDGES]
    power = power[: edges[-1] + 6]
    instant, steady = (
        level - uniform_filter1d(level, 11, axis=0)
        for level in (np.log(power), np.log(_smooth(power, 5).clip(_FLOOR)))
    )
    ranges = [slice(low, high) for low, high in pairwise(edges)]
    peaks = np.array([steady[bins].max(axis=0) for bins in ranges])
    weights = _shares(np.sqrt([power[bins].sum(axis=0) for bins in ranges]))
    yield "tone_mean", (peaks * weights).sum(axis=1)
    yield "tone_p90", np.percentile(peaks, 90, axis=1)
    lasting = instant[:, 3:] * instant[:, :-3]
    yield "tone_lasting", np.array([lasting[bins].mean() for bins in ranges])
    for percent in (50, 90):
        yield f"tone_strongest_p{percent}", np.percentile(peaks[1:].max(axis=0), [percent])


def _smooth(tracks: Values, columns: int) -> Values:
    return uniform_filter1d(tracks, columns, axis=1)


def _shares(weights: Values) -> Values:
    return weights / weights.sum(axis=-1, keepdims=True)


def _change(tracks: Values) -> Values:
    return np.abs(tracks[:, 3:] - tracks[:, :-3]).mean(axis=1)
