"""Seeded trials: a table reads back equal or is refused, however it was written or damaged."""

import csv
import io
import os
import random
import zipfile
from functools import partial

import numpy as np
import polars as pl
import pyreadstat
import pytest
from samples import clinic, damage
from xlsxwriter import Workbook

from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.io import statistics, workbooks
from medclf.io.table_writing import write_table
from medclf.io.tables import read_table

PAGES = {"cp1250": "łagodny", "cp1251": "норма", "cp1252": "bénin"}
WORDS = ["yes", "left, upper", "a;b", "Crohn's", '5" nail', "x|y", "two words", "total", "average"]


def random_table(rng, word):
    """Columns of fractions, counts in the thousands and words, with gaps; and a label."""
    rows, columns = rng.choice([3, 8, 25]), {}
    for index in range(rng.randint(1, 5)):
        kind, digits = rng.choice(["fraction", "count", "word"]), rng.randint(1, 3)
        low, high = rng.choice([(1, 9), (-50, 50), (0, 5000)])
        levels = rng.sample(WORDS, 2)
        make = {
            "fraction": lambda: round(rng.uniform(low, high), digits),  # noqa: B023
            "count": lambda: rng.randint(200, 9000),
            "word": lambda: rng.choice(levels),  # noqa: B023
        }[kind]
        cells = [None if row > 1 and rng.random() < 0.1 else make() for row in range(rows)]
        columns[rng.choice(["lab {}", "dose{}, daily"]).format("abcde"[index])] = cells
    return columns | {"label": [rng.choice(["ill", word]) for _ in range(rows)]}


def written(table, rng, page):
    """The bytes of the table in a random dialect, and the options that would settle any doubt."""
    separator, decimal = rng.choice(",;\t|"), rng.choice(".,")
    group = rng.choice(["", "", "\xa0", ",."[decimal == ","]])
    if separator == "," and group == ".":  # between commas, 1.234 is by custom a fraction
        group = ""
    gap, pad = rng.choice(["", "NA", "?"]), rng.choice(["", "", " "])

    def text(cell):
        if isinstance(cell, int | float):
            return f"{cell:_}".replace(".", decimal).replace("_", group)
        return gap if cell is None else cell

    out, close = io.StringIO(), [""] * (rng.random() < 0.15)
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    end = rng.choice(["\n", "\r\n", "\r"])
    writer = csv.writer(out, delimiter=separator, quoting=quoting, lineterminator=end)
    writer.writerows(rng.choice([[], [], [["Ward 3"], []], [["Ward 3", *[""] * (len(table) - 1)]]]))
    for row in [table, *zip(*table.values(), strict=True)]:
        writer.writerows(
            [[pad + text(cell) + pad for cell in row] + close, *[[]] * (rng.random() < 0.05)]
        )
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", page])
    settle = {"decimal": decimal, "encoding": page}
    return out.getvalue().encode(encoding), settle


def content(table):
    return table.predictors().to_dict(as_series=False) | table.labels.to_dict(as_series=False)


def test_any_dialect_reads_back_equal_or_is_refused(tmp_path):
    rng, path, trials, refused, unsettled = random.Random(0), tmp_path / "t.csv", 300, 0, 0
    for _ in range(trials):
        page = rng.choice(list(PAGES))
        table = random_table(rng, PAGES[page])
        raw, settle = written(table, rng, page)
        path.write_bytes(raw)
        try:
            assert content(read_table(path, Options())) == table, raw
        except InputError:
            refused += 1
            try:
                assert content(read_table(path, Options.of(settle))) == table, raw
            except InputError:
                unsettled += 1
    assert 0 < refused < 0.4 * trials and unsettled < 0.03 * trials


def saved(path):
    frame = clinic(8, 1).with_columns(pl.col(pl.Float64).round(2))
    writers = {".sav": pyreadstat.write_sav, ".dta": pyreadstat.write_dta}
    writers[".zsav"] = partial(pyreadstat.write_sav, compress=True)
    writers |= {".xpt": pyreadstat.write_xport, ".por": pyreadstat.write_por}
    writers.get(path.suffix, write_table)(frame.select(pl.exclude("label"), "label"), path)
    return path.read_bytes(), rows(path)


def rows(path):
    table = read_table(path, Options())
    return table.describing().drop("id").hstack(table.predictors()).rows()


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".sav", ".por", ".dta", ".xpt"])
def test_a_cut_file_is_refused_or_reads_whole(tmp_path, suffix):
    raw, whole = saved(path := tmp_path / f"t{suffix}")
    refused = 0
    for size in {*np.random.default_rng(0).integers(len(raw), size=25), *range(len(raw))[-400::16]}:
        path.write_bytes(raw[:size])
        try:
            assert rows(path) == whole, size
        except InputError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("suffix", [".csv", ".arff"])
def test_cut_text_is_refused_unless_the_cut_is_in_the_last_cell_of_a_line(tmp_path, suffix):
    """Text has no length or checksum, so whole lines cannot be missed."""
    raw, whole = saved(path := tmp_path / f"t{suffix}")
    for size in range(raw.index(b"P002", raw.find(b"@data") + 1), len(raw), 5):
        path.write_bytes(raw[:size])
        try:
            *complete, last = rows(path)
        except InputError:
            continue
        assert complete == whole[: len(complete)] and last[2:] == whole[len(complete)][2:]


def test_a_corrupted_workbook_is_refused_or_reads_whole(tmp_path):
    raw, whole = saved(path := tmp_path / "t.xlsx")
    rng, refused = np.random.default_rng(0), 0
    for _ in range(80):
        path.write_bytes(damage(raw, rng))
        try:
            assert rows(path) == whole
        except InputError:
            refused += 1
    assert refused > 40


@pytest.mark.parametrize("suffix", [".csv", ".arff", ".parquet", ".sav", ".por", ".dta", ".xpt"])
def test_corruption_without_a_checksum_gives_a_table_or_a_message(tmp_path, suffix):
    raw, _ = saved(path := tmp_path / f"t{suffix}")
    rng, refused = np.random.default_rng(0), 0
    for _ in range(60):
        path.write_bytes(damage(raw, rng))
        try:
            table = read_table(path, Options())
            assert table.X.shape == (len(table.rows), len(table.columns))
        except InputError as error:
            assert path.name in str(error)
            refused += 1
    assert refused > 6


def test_a_crash_of_the_library_is_a_bad_file(tmp_path, monkeypatch):
    _, whole = saved(path := tmp_path / "t.zsav")
    with monkeypatch.context() as patch:
        patch.setitem(statistics._FORMATS, ".zsav", ("SPSS", lambda *_, **__: os._exit(1)))
        with pytest.raises(InputError, match=r"t\.zsav is cut off, damaged"):
            rows(path)
    assert rows(path) == whole


@pytest.mark.parametrize("suffix", [".sav", ".xpt"])
def test_a_data_set_past_the_limit_is_refused(tmp_path, monkeypatch, suffix):
    saved(path := tmp_path / f"t{suffix}")
    monkeypatch.setattr(statistics, "MAX_CELLS", 40)
    with pytest.raises(InputError, match="limit of 40 cells"):
        rows(path)


def test_a_stray_cell_far_out_is_refused_before_the_sheet_is_loaded(tmp_path):
    with Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "x"), sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="spans 1,048,576 rows and 16,384 columns; the limit"):
        read_table(tmp_path / "t.xlsx", Options())


def test_the_repeats_of_an_open_document_count_towards_the_limit(tmp_path):
    def saved_with(repeats):
        value = 'office:value-type="float" office:value="7"'
        with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
            archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
            archive.writestr("META-INF/manifest.xml", "<manifest/>")
            archive.writestr(
                "content.xml",
                '<table:table table:name="S">'
                f'<table:table-row table:number-rows-repeated="{repeats}">'
                f'<table:table-cell table:number-columns-repeated="50" {value}></table:table-cell>'
                "</table:table-row></table:table>",
            )
        return tmp_path / "t.ods"

    assert read_table(saved_with(3), Options()).X.shape == (3, 50)
    with pytest.raises(InputError, match="spans 1,000,000 rows and 50 columns"):
        read_table(saved_with(1_000_000), Options())


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10_001)
    with pytest.raises(InputError, match="limit of 10,000 bytes unpacked"):
        read_table(tmp_path / "t.xlsx", Options())
