"""Printable pages for thermometry exams: the verdict, the rules met and temperature maps."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from medclf.report.html import data_url, render
from medclf.thermo.rule_model import Reading, RuleModel, missing_in_words
from medclf.thermo.sensors import EXAM_SIDES, OWN_SIDES, Sensors, Site

SPAN = 2.0  # °C either side of the exam's mean that the colours cover
_COLOURS = np.array(
    [[44, 111, 176], [160, 200, 226], [247, 244, 238], [246, 178, 128], [190, 38, 38]]
)
_PIXELS = 40
_UNIT = 52  # the distance between the closest two points on the page
_MARGIN = 30
_FAINTEST = 0.25  # points of less emphasis are not ringed, or a long card would ring them all


class _Spot(NamedTuple):
    x: float
    y: float
    name: str
    value: str
    colour: str
    dark: bool
    ring: float  # its width; 0 for none


class _Side(NamedTuple):
    title: str
    left: float
    picture: str
    spots: list[_Spot]


class _Map(NamedTuple):
    depth: str
    mean: float
    sides: list[_Side]
    references: list[_Spot]


class ExamPages:
    """Draws the pages of one model. The patient faces the reader, so right is on the left."""

    def __init__(self, model: RuleModel, target: str) -> None:
        self.model, self.target = model, target
        self.sensors = sensors = model.sensors()
        self.rule_count = len(model.rules_)
        self.column = {site: index for index, site in enumerate(sensors.sites)}
        organ = sensors.organ
        at = np.array([point.at for point in organ.points if point.id in sensors.points]) * [1, -1]
        gaps = np.linalg.norm(at[:, None] - at, axis=2)
        self.at = (at - at.min(axis=0)) * _UNIT / gaps[gaps > 0].min(initial=np.inf) + _MARGIN + 4
        self.body = np.isin(sensors.points, organ.body)
        self.width, self.height = self.at.max(axis=0) + _MARGIN + 4
        self.corner = self.at[self.body].min(axis=0) - _MARGIN
        self.size = self.at[self.body].max(axis=0) + _MARGIN - self.corner
        self.between = 64 if sensors.references else 20
        steps = (np.arange(_PIXELS) + 0.5) / _PIXELS
        pixels = self.corner + self.size * np.stack(np.meshgrid(steps, steps), axis=-1)
        squared = np.sum((pixels[:, :, None] - self.at[self.body]) ** 2, axis=-1)
        self.nearness = 1 / (squared + (_UNIT / 2) ** 2) ** 3

    def page(self, name: str, row: np.ndarray, reading: Reading) -> str:
        """The page of one row. Where a row is one side, the reading's side may say which."""
        findings, row = reading.findings, self.sensors.possible(row)
        marks, point = findings.emphasis(), findings.point()
        paired = len(self.sensors.sides) == 2
        return render(
            "exam.html",
            __package__,
            title=f"Thermometry: {name}",
            reading=reading,
            target=self.target,
            place=self.sensors.organ.place(point) if point else "",
            met=[(found, self.model.worth(found.rule)) for found in findings.met],
            rule_count=self.rule_count,
            missing=missing_in_words(findings, self.sensors),
            maps=[self._map(depth, row, marks, findings.side) for depth in self.sensors.depths],
            sensors=self.sensors,
            page=self,
            width=self.width + paired * (self.between + self.width),
            span=SPAN,
            scale=[_hex(colour) for colour in _COLOURS],
        )

    def _map(self, depth: str, row: np.ndarray, marks: dict[Site, float], suspect: str) -> _Map:
        sensors, order, titles = self.sensors, self.sensors.sides, self.sensors.sides
        if order == OWN_SIDES and suspect:
            order, titles = order[:: 1 if suspect == "right" else -1], EXAM_SIDES
        values = row[[[self.column[depth, s, p] for p in sensors.points] for s in order]]
        known = values[:, self.body][~np.isnan(values[:, self.body])]
        mean = float(known.mean()) if len(known) else np.nan

        def spot(site: Site, name: str, x: float, y: float) -> _Spot:
            value = row[self.column[site]]
            text = "–" if np.isnan(value) else f"{value:.1f}"
            share, dark = marks.get(site, 0), bool(abs(value - mean) > 0.8 * SPAN)
            ring = 4.5 * share if share >= _FAINTEST else 0
            return _Spot(x, y, name, text, _hex(_colour(value - mean)), dark, ring)

        sides = []
        for mirrored, side in enumerate(order):
            left = mirrored * (2 * self.width + self.between - 2 * self.corner[0] - self.size[0])
            xs = 2 * self.width + self.between - self.at[:, 0] if mirrored else self.at[:, 0]
            spots = [
                spot((depth, side, point), point, x, y)
                for point, x, y in zip(sensors.points, xs, self.at[:, 1], strict=True)
            ]
            picture = self._picture(values[mirrored, self.body] - mean, mirrored)
            sides.append(
                _Side(_title(titles[mirrored], sensors), self.corner[0] + left, picture, spots)
            )
        count = len(sensors.references)
        references = [
            spot(
                (depth, "reference", point),
                point,
                self.width + self.between / 2,
                self.height * (index + 1) / (count + 1),
            )
            for index, point in enumerate(sensors.references)
        ]
        return _Map(depth, mean, sides, references)

    def _picture(self, excess: np.ndarray, mirrored: int) -> str:
        """The known points, spread by inverse distance."""
        known = ~np.isnan(excess)
        weights = self.nearness[:, :: -1 if mirrored else 1, known]
        field = weights @ excess[known] / weights.sum(axis=2) if known.any() else [[np.nan]]
        file = io.BytesIO()
        Image.fromarray(_colour(np.asarray(field))).save(file, "PNG", compress_level=1)
        return data_url(file.getvalue())


def index_page(entries: Sequence[tuple[str, str, Reading]], *, total: int) -> str:
    """The list of (name, file, reading), of `total` rows in all."""
    return render(
        "index.html", __package__, title="Thermometry exams", entries=entries, total=total
    )


def _title(side: str, sensors: Sensors) -> str:
    return f"{'this' if side == 'own' else side} {sensors.organ.name}".capitalize()


def _colour(excess: np.ndarray) -> np.ndarray:
    """RGB on the last axis; grey where the temperature is missing."""
    stops = np.linspace(-SPAN, SPAN, len(_COLOURS))
    channels = np.stack([np.interp(excess, stops, channel) for channel in _COLOURS.T], axis=-1)
    return np.where(np.isnan(channels), 205, channels).astype(np.uint8)


def _hex(colour: np.ndarray) -> str:
    return f"#{bytes(colour.tolist()).hex()}"
