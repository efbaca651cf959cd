"""From a user's table of exams to the canonical columns that the thermometry code reads."""

import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from medclf.core.dataset import Column
from medclf.core.errors import InputError, UsageError, abridge
from medclf.core.events import note, warn
from medclf.io.tables import Table
from medclf.io.text import read_text
from medclf.io.values import looks_numeric
from medclf.thermo import exam_sides
from medclf.thermo.organ import BUILT_IN, Organ
from medclf.thermo.sensors import EXAM_SIDES, OWN_SIDES, Headers, Sensors, recognise, temperatures
from medclf.thermo.settings import Layout

MOST_LAYOUT_BYTES = 100_000


def layout_of(organ: Layout) -> str | Mapping[str, object]:
    """A built-in organ's name, or a layout with its file read in: a model holds no path."""
    if isinstance(organ, Mapping) or (isinstance(organ, str) and organ in BUILT_IN):
        return organ
    path = Path(organ if isinstance(organ, os.PathLike) else str(organ))
    if not path.is_file():
        raise UsageError(f"--organ takes {', '.join(BUILT_IN)} or a TOML file; {path} is neither.")
    if path.stat().st_size > MOST_LAYOUT_BYTES:
        raise InputError(f"{path} is over {MOST_LAYOUT_BYTES:,} bytes, too large for a layout.")
    try:
        layout = tomllib.loads(read_text(path))
        Organ.of(layout)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it.") from error
    return layout


def chooser(organ: Organ) -> Callable[[list[str]], list[str]]:
    """Picks the columns of a table that are worth reading, so that no other can stop the job."""

    def choose(names: list[str]) -> list[str]:
        wanted = {*temperatures(names, organ), *filter(exam_sides.is_side, names)}
        if unused := [name for name in names if name not in wanted]:
            note(f"Not temperatures, so not used: {abridge(unused, 10)}.")
        return [name for name in names if name in wanted]

    return choose


def sensors_in(table: Table, organ: Organ) -> Sensors:
    """What a model trained on this table reads: its temperatures, by exam or by side."""
    sensors = _headers(table, organ).sensors
    by_side = sensors.per_exam and exam_sides.labelled_by_side(table)
    return replace(sensors, sides=OWN_SIDES) if by_side else sensors


def prepare(table: Table, wanted: Sensors) -> Table:
    """The table under the canonical names of the sensors that are wanted.

    Impossible temperatures become missing. Where labels or the model are by side, each exam
    becomes two rows of one patient.
    """
    organ = wanted.organ
    headers = _headers(table, organ)
    if len(wanted.sides) > len(headers.sensors.sides):
        raise InputError(
            f"{table.name} has one {organ.name} a row, but the model compares the two sides. Give "
            "whole exams, or train on a table like this one."
        )
    held = replace(wanted, sides=headers.sensors.sides)
    X = _checked(table, headers, held)
    if held.sides == EXAM_SIDES != wanted.sides:
        table, rows, left = exam_sides.one_row_a_side(table)
        X = np.where(left[:, None], X[:, held.mirror()][rows], X[rows])
        paired = replace(wanted, sides=OWN_SIDES).sites
        X = X[:, [paired.index(site) for site in wanted.sites]]
    return replace(table, X=X, columns=tuple(map(Column, wanted.names)))


def _headers(table: Table, organ: Organ) -> Headers:
    try:
        return recognise([column.name for column in table.columns], organ)
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from error


def _checked(table: Table, headers: Headers, sensors: Sensors) -> np.ndarray:
    """The (n, sites) temperatures in °C, with NaN for the missing and the impossible."""
    if lacking := [headers.spelling[s] for s in sensors.sites if s not in headers.position]:
        raise InputError(
            f"{table.name} lacks the column(s) {abridge(lacking, 10)}. Add them; cells may be "
            "empty."
        )
    positions = [headers.position[site] for site in sensors.sites]
    X, columns = table.X[:, positions], [table.columns[position] for position in positions]
    for values, column in zip(X.T, columns, strict=True):
        if column.values:
            code = next((i for i, v in enumerate(column.values) if not looks_numeric(v)), 0)
            raise InputError(
                f"{table.name}, row {np.argmax(values == code) + 1}, column {column.name}: "
                f"'{column.values[code]}' is no temperature. Correct it or leave the cell empty."
            )
    possible, (low, high) = sensors.possible(X), sensors.organ.plausible
    _refuse_other_units(table, X, columns, sensors)
    if (wrong := np.argwhere(np.isnan(possible) & ~np.isnan(X))).size:
        cells = [f"row {i + 1} ({columns[j].name} = {X[i, j]:g})" for i, j in wrong[:20]]
        warn(
            f"{table.name}: {len(wrong):,} temperature(s) outside {low:g} to {high:g} °C count as "
            f"missing: {', '.join(cells)}{' and more' * (len(wrong) > len(cells))}."
        )
    if (gapped := np.flatnonzero(np.isnan(X).any(axis=1))).size:
        note(f"{table.name}: temperatures are missing in row(s) {abridge(gapped + 1, 10)}.")
    return possible


def _refuse_other_units(
    table: Table, X: np.ndarray, columns: list[Column], sensors: Sensors
) -> None:
    """Stop where most of a row or column is in another unit; as missing, it would seem healthy."""
    low, high = sensors.organ.plausible
    known = ~np.isnan(X)
    for unit, celsius in (
        ("degrees Fahrenheit", (X - 32) / 1.8),
        ("kelvin", X - 273.15),
        ("tenths of a degree", X / 10),
    ):
        fits = (high < X) & (low <= celsius) & (celsius <= high)
        for axis, name in (
            (1, lambda i: f"row {i + 1}"),
            (0, lambda j: f"column {columns[j].name}"),
        ):
            count = fits.sum(axis=axis)
            if (found := np.flatnonzero((2 * count > known.sum(axis=axis)) & (count > 2))).size:
                raise InputError(
                    f"{table.name}, {abridge(map(name, found), 3)}: the temperatures look like "
                    f"{unit} ({X[fits][0]:g}). Convert them to degrees Celsius."
                )
    if np.isnan(sensors.possible(X)).all():
        remedy = "Check the unit" if known.any() else "Fill in its empty cells"
        raise InputError(
            f"{table.name} holds no temperature from {low:g} to {high:g} °C. {remedy}."
        )
