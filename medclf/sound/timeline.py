"""`predict --explain` for recordings: a page and an Audacity label file for each, and an index."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup

from medclf.core.dataset import RECORDING, SOURCE
from medclf.core.events import progress
from medclf.core.units import is_event, is_pooled, unit_numbers
from medclf.core.verdicts import NO_VERDICT, Verdicts, risk_of
from medclf.io.audio import read_header
from medclf.io.tables import Table
from medclf.learn.pipeline import Pipeline
from medclf.report.html import data_url, render
from medclf.sound.names import FileNames
from medclf.sound.settings import Settings
from medclf.sound.stretches import Stretch, find_stretches, middles, stretch_level
from medclf.sound.strips import strips
from medclf.study.models import Model

# Up to this length a page holds its own sound and pictures. A longer one would open slowly.
EMBEDDED_SECONDS = 120
_HERTZ_TICKS = (100, 200, 500, 1000, 2000)


def explain(model: Model, table: Table, folder: Path, found: Mapping[str, Verdicts]) -> None:
    """Write `NAME.html` and `NAME.txt` for each recording, and `index.html`."""
    settings, rows = model.stages[0].settings, table.rows
    assert isinstance(settings, Settings)
    units = unit_numbers(rows, "recording")
    pooled, names, entries = is_pooled(rows, units), FileNames(taken=["index"]), []
    order = np.lexsort((rows["meta_start"].cast(float).to_numpy(), units))
    recordings = np.split(order, np.cumsum(np.bincount(units))[:-1])
    with progress("Timelines", len(recordings) * len(found)) as advance:
        for target, pipeline in model.pipelines.items():
            verdicts = pipeline.pooling("recording").pool(found[target], units, pooled)
            for unit, own in enumerate(recordings):
                name = f"{rows[RECORDING][int(own[0])]}" + f" ({target})" * (len(found) > 1)
                windows = own[pooled[own]]
                entry = {"name": name, "stem": names.new(name)}
                entry |= _verdict(pipeline, verdicts.take(np.array([unit])))
                timeline = _Timeline(rows[windows], found[target].take(windows), pipeline)
                timeline.write(folder, entry, rows[own], settings)
                entries.append(entry | {"stretches": len(timeline.stretches)})
                advance(1)
    entries.sort(key=lambda entry: (entry["verdict"] is None, -float(entry["risk"] or 0)))
    page = render("timelines.html", __package__, title="Timelines", entries=entries)
    (folder / "index.html").write_text(page, "utf-8")


def _verdict(pipeline: Pipeline, unit: Verdicts) -> dict[str, Any]:
    called, healthy = int(unit.called[0]), pipeline.healthy_
    judged = called != NO_VERDICT
    return {
        "verdict": str(pipeline.classes_[called]) if judged else None,
        "probability": unit.probabilities[0, called] if judged else None,
        "risk": risk_of(unit.probabilities, healthy)[0] if judged and healthy is not None else None,
        "threshold": pipeline.pooling("recording").threshold,
        "healthy": None if healthy is None else str(pipeline.classes_[healthy]),
        "caution": unit.cautions[0],
    }


class _Timeline:
    """One recording's windows, in order of time."""

    def __init__(self, rows: pl.DataFrame, windows: Verdicts, pipeline: Pipeline) -> None:
        self._windows, self._pooling = windows, pipeline.pooling("recording")
        self._classes = [" ".join(str(name).split()) for name in pipeline.classes_]
        self._parts = middles(*rows["meta_start", "meta_end"].cast(pl.Float64).to_numpy().T)
        self.stretches: list[Stretch] = find_stretches(self._parts, windows, self._pooling)

    def write(
        self, folder: Path, entry: dict[str, Any], rows: pl.DataFrame, settings: Settings
    ) -> None:
        """`rows` are all the recording's segments, marked events too."""
        stem, path = entry["stem"], Path(rows[SOURCE if SOURCE in rows else "path"][0])
        lines = (
            f"{a:.6f}\t{b:.6f}\t{self._classes[called]}\n" for a, b, called, _ in self.stretches
        )
        (folder / f"{stem}.txt").write_text("".join(lines), "utf-8")
        seconds, (low, high) = read_header(path).seconds, np.log(settings.band)
        marked = rows.filter(is_event(rows)).select("^(meta_start|meta_end|label)$")
        script = (files(__package__) / "templates" / "timeline.js").read_text("utf-8")
        page = render(
            "timeline.html",
            __package__,
            title=entry["name"],
            **entry,
            **_media(path, folder / f"{stem}.files", settings, seconds <= EMBEDDED_SECONDS),
            seconds=max(seconds, 1e-3),
            stretches=self.stretches,
            classes=self._classes,
            marked=marked.to_dicts(),
            curve=self._curve(),
            level=stretch_level(self._windows, self._pooling),
            doubts=self._doubts(),
            hertz=[(tick, (high - np.log(tick)) / (high - low)) for tick in _HERTZ_TICKS],
            script=Markup(script),
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        (folder / f"{stem}.html").write_text(page, "utf-8")

    def _curve(self) -> str:
        """An SVG path round the area under the risk, in seconds and in percent from the top."""
        probabilities, healthy = self._windows.probabilities, self._pooling.healthy
        risks = probabilities.max(axis=1) if healthy is None else risk_of(probabilities, healthy)
        tops = 100 - 100 * risks * (self._windows.called != NO_VERDICT)
        steps = zip(self._parts.tolist(), tops.tolist(), strict=True)
        return "".join(f"M{a:.2f} 100V{top:.1f}H{b:.2f}V100Z" for (a, b), top in steps)

    def _doubts(self) -> list[list[Any]]:
        """Start, end and first reason of each run of windows that have a caution."""
        runs: list[list[Any]] = []
        for (start, end), reason in zip(self._parts, self._windows.cautions, strict=True):
            if reason and runs and runs[-1][1] >= start:
                runs[-1][1] = end
            elif reason:
                runs.append([start, end, reason])
        return runs


def _media(path: Path, folder: Path, settings: Settings, embedded: bool) -> dict[str, Any]:
    """The sound and the strips as addresses: of their own content, or of files in `folder`."""

    def address(name: str, content: bytes) -> str:
        if embedded:
            return data_url(content)
        (folder / name).write_bytes(content)
        return f"{folder.name}/{name}"

    folder.mkdir()
    sound = folder / "sound.flac"
    drawn = [
        (start, end, address(f"wave{n}.png", waveform), address(f"scalogram{n}.png", scalogram))
        for n, (start, end, waveform, scalogram) in enumerate(
            strips(path, sound, settings.band, settings.wavelet)
        )
    ]
    if not embedded:
        return {"strips": drawn, "sound": f"{folder.name}/{sound.name}"}
    content = sound.read_bytes()
    sound.unlink()
    folder.rmdir()
    return {"strips": drawn, "sound": data_url(content, "audio/flac")}
