"""A segment for people to look at: waveform, IMFs, and both scalograms."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from medclf.io.scalograms import COLOUR_MAPS
from medclf.sound.conditioning import SAMPLE_RATE, Band, Signal
from medclf.sound.decomposition import choose, likeness
from medclf.sound.transform import RANGE_DB, column_power, decibels, levels

_COLUMNS = 500
_TRACE_POINTS = 1200
_HERTZ_TICKS = (10, 20, 50, 100, 200, 500, 1000, 2000)
_GREY, _CHOSEN = "#56616b", "#c2410c"


def segment_figure(
    signal: Signal,
    imfs: Sequence[Signal],
    *,
    title: str,
    start: float,
    band: Band,
    wavelet: str,
    colours: str,
) -> bytes:
    """A PNG of a conditioned `signal` that begins `start` seconds into its recording.

    The scalograms show the real samples once, more finely than the pictures for training do.
    """
    chosen, number, _ = choose(signal, imfs)
    span = (start, start + len(signal) / SAMPLE_RATE)
    inches = 1.2 + 0.45 * len(imfs)
    height = inches + 5.0
    figure = Figure(figsize=(12, height), dpi=100)
    figure.text(0.08, 1 - 0.3 / height, title, size=13, parse_math=False)

    traces = figure.add_axes((0.08, 4.5 / height, 0.82, inches / height), xlim=span)
    names = ["Signal", *(f"IMF {index}" for index in range(1, len(imfs) + 1))]
    notes = ["", *(f"r = {likeness(signal, imf)[0]:z.2f}" for imf in imfs)]
    for row, (trace, remark) in enumerate(zip((signal, *imfs), notes, strict=True)):
        colour = _CHOSEN if row == number else _GREY
        outline = _outline(trace)
        heights = 0.46 * outline / (np.abs(outline).max() or 1) - row
        traces.plot(np.linspace(*span, len(outline)), heights, color=colour, linewidth=0.6)
        traces.text(
            1.01, -row, remark, transform=traces.get_yaxis_transform(), va="center", c=colour
        )
    traces.set_yticks(-np.arange(len(names)), names)
    traces.set(
        xlabel="Time (s); each trace is scaled to its own peak", ylim=(0.4 - len(names), 0.6)
    )

    panels = {"Conventional: the signal": signal}
    if number:
        panels[f"Hybrid: IMF {number}"] = chosen
    width = (0.82 + 0.07) / len(panels)
    for place, (name, wave) in enumerate(panels.items()):
        axes = figure.add_axes((0.08 + place * width, 0.6 / height, width - 0.07, 2.9 / height))
        hop = max(len(wave) / _COLUMNS, SAMPLE_RATE / 1000)
        picture = decibels(levels(column_power(wave, band=band, wavelet=wavelet, hop=hop)))
        image = axes.imshow(
            picture,
            cmap=ListedColormap(COLOUR_MAPS[colours] / 255),
            vmin=-RANGE_DB,
            vmax=0,
            aspect="auto",
            extent=(*span, np.log(band[0]), np.log(band[1])),
        )
        ticks = [tick for tick in _HERTZ_TICKS if band[0] <= tick <= band[1]]
        axes.set_yticks(np.log(ticks), [f"{tick:,}" for tick in ticks])
        axes.set(title=name, xlabel="Time (s)", ylabel="Frequency (Hz)")
    bar = figure.add_axes((0.915, 0.6 / height, 0.012, 2.9 / height))
    figure.colorbar(image, bar, label="Power (dB below the peak)")
    file = io.BytesIO()
    figure.savefig(
        file, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 3}
    )
    return file.getvalue()


def _outline(trace: Signal) -> Signal:
    """The least and the greatest value of each short run, in turn: all that a screen can show."""
    starts = np.linspace(0, len(trace), _TRACE_POINTS, endpoint=False).astype(int)
    return np.column_stack(
        [np.minimum.reduceat(trace, starts), np.maximum.reduceat(trace, starts)]
    ).ravel()
