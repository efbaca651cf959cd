import logging

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import clinic, rows_of
from scipy.io import arff
from xlsxwriter import Workbook

from medclf.core.dataset import Column
from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.io import cells
from medclf.io.table_writing import write_table
from medclf.io.tables import read_table

CLEAN = """\
patient,town,glucose,cells,class
007,Köln,4.75,7228,ill
7,São Paulo,5.5,900,healthy
8,Köln,-6.25,11030,ill
9,São Paulo,7.5,5120,healthy
"""


@pytest.fixture
def read(tmp_path, caplog):
    caplog.set_level(logging.INFO)

    def read(content, name="table.csv", expected=None, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Options.of(options), expected=expected)

    return read


def whole(table):
    return table.describing().with_columns(table.predictors().get_columns()).to_dicts()


def test_a_clean_table(read):
    table = read(CLEAN)
    assert table.rows["patient"].to_list() == ["007", "7", "8", "9"]
    assert table.labels["class"].to_list() == ["ill", "healthy", "ill", "healthy"]
    assert table.columns == (
        Column("town", ("Köln", "São Paulo")),
        Column("glucose"),
        Column("cells"),
    )
    assert table.X.tolist() == [[0, 4.75, 7228], [1, 5.5, 900], [0, -6.25, 11030], [1, 7.5, 5120]]


GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("7228", "7.228").replace("11030", "11.030"),
    "thousands commas": CLEAN.replace("7228", '"7,228"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "title": "Ward 3\n\n" + CLEAN,
    "padded title": "Ward 3,,,,\n,,,,\n" + CLEAN,
    "separator hint": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "closing commas": CLEAN.replace("ill\n", "ill,\n").replace("healthy\n", "healthy,\n"),
    "units row": CLEAN.replace("class\n", "class\n,,mmol/l,1/µl,\n"),
    "row of dashes": CLEAN.replace("class\n", "class\n,,-,-,\n"),
    "totals": CLEAN + "Total,,11.5,24278,\n",
    "repeated header": CLEAN.replace("\n8,", "\npatient,town,glucose,cells,class\n8,"),
    "mixed case": CLEAN.replace("São Paulo,7.5", "são  paulo,7.5"),
    "row numbers": "\n".join(f"{n or ''},{line}" for n, line in enumerate(CLEAN.splitlines())),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_another_way(read, form):
    assert whole(read(FORMS[form])) == whole(read(CLEAN))


@pytest.mark.parametrize("word", ["Suso 👨‍🔬 ✅", "±", "≥µ", "№ ℃", "é", "肺炎"])
def test_utf8_is_never_taken_for_a_code_page(read, word):
    assert read(f"x,label\n1,{word}\n2,b\n".encode()).labels.rows() == [(word,), ("b",)]


@pytest.mark.parametrize(
    ("page", "word"),
    [("cp1250", "łagodny"), ("cp1251", "опухоль"), ("cp1252", "bénin"), ("shift_jis", "肺炎")],
)
def test_a_code_page_is_named_and_never_guessed(read, page, word):
    text = f"x;label\n1;{word}\n2;b\n"
    with pytest.raises(InputError, match="--encoding"):
        read(text.encode(page))
    for raw in (text.encode(page), text.encode()):
        assert read(raw, encoding=page).labels.rows() == [(word,), ("b",)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            'a,class\n"1,234",x\n"2,345",y\n',
            "row 1, column a: '1,234' may be a fraction or thousands",
        ),
        (CLEAN + "10,Köln,5.5\n", "line 6: 3 field"),
        (CLEAN + "10,Köln,5,5,900,ill\n", "line 6: 6 field"),
        (CLEAN + '10,"Köln,5.5,900,ill\n', "quotation mark"),
        ("a,class\n", "no rows"),
        ("a,class\n1e99,x\n", "beyond"),
        ("a,split,class\n1,tset,x\n", "'tset' is not train"),
        (
            "a,class\n" + "".join(f"{n}.5,x\n" for n in range(12)) + "l2,y\n",
            "row 13, column a: 'l2'",
        ),
    ],
)
def test_what_is_unclear_is_named(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_laboratory_values_stay_numeric(read, caplog):
    table = read("tsh,class\n1.5,a\n?,b\nn/a,a\n<0.01,b\n> 100,a\n")
    np.testing.assert_array_equal(table.X[:, 0], [1.5, np.nan, np.nan, 0.01, 100])
    assert "2 mark(s) of a gap read as missing" in caplog.text
    assert "2 read as their limit" in caplog.text


def test_genotypes_keep_their_case(read):
    assert read("gene,class\nAA,a\nAa,b\naa,a\n").columns[0].values == ("AA", "Aa", "aa")


@pytest.mark.parametrize("name", ["No.", "case_number_x", "Unnamed: 0"])
def test_a_row_number_in_a_sorted_file_is_not_used(read, caplog, name):
    lines = "".join(f"{n + 1},{n * 7 % 5},{'ab'[n // 15]}\n" for n in range(30))
    assert read(f"{name},x,class\n{lines}").columns == (Column("x"),)
    assert "only numbers the rows" in caplog.text


@pytest.mark.parametrize("name", ["Patient", "subject", "Patient ID", "case-id", "LesionID"])
def test_patient_columns_are_known_by_name(read, name):
    table = read(f"{name},x,class\na,1,u\na,5,v\n")
    assert table.rows["patient"].to_list() == ["a", "a"]
    assert table.columns == (Column("x"),)


def test_a_pattern_finds_the_patient_in_a_name(read):
    table = read(
        "name,x,class\nr_S01_1,1,u\nr_S01_2,5,v\n", patient="name", patient_pattern=r"S\d+"
    )
    assert table.rows["patient"].to_list() == ["S01", "S01"]


def test_repeated_ids_are_one_patient(read):
    assert read("id,x,class\n4,1,u\n4,5,v\n").rows["patient"].to_list() == ["4", "4"]


def test_confounders_are_carried_and_do_not_predict(read):
    table = read(CLEAN, confounders="town", ignore="cells")
    assert table.columns == (Column("glucose"),)
    assert table.rows["meta_town"][0] == "Köln"


def test_without_a_header(read):
    table = read("35,5\tno\tyes\n36,9\tyes\tno\n37,1\tno\tyes\n", label="column3")
    assert table.X.tolist() == [[35.5, 0], [36.9, 1], [37.1, 0]]


def test_columns_and_values_are_matched_by_name(read, caplog):
    expected = (Column("grade", ("1.020", "high")), Column("blood pressure"))
    table = read("Blood_Pressure,grade,notes\n80,HIGH,a\n,1.02,b\n90,low,c\n", expected=expected)
    np.testing.assert_array_equal(table.X, [[1, 80], [0, np.nan], [np.nan, 90]])
    assert "1 value(s) not met in training count as missing (low)" in caplog.text
    with pytest.raises(InputError, match=r"lacks the column\(s\) grade"):
        read("blood pressure,other\n80,1\n", expected=expected)


ARFF = """\
% a comment
@RELATION 'a b'
@attribute size\tinteger [1,10]
@attribute 'the colour' { red, 'dark, blue'}
@attribute outcome {no,yes}
@data
3,\t'dark, blue',no,
?,,red,yes % another
{1 'dark, blue', 2 yes}
"""


def test_untidy_arff(read):
    table = read(ARFF, "t.arff")
    np.testing.assert_array_equal(table.X, [[3, 1], [np.nan, 0], [0, 1]])
    assert table.columns[1] == Column("the colour", ("red", "dark, blue"))
    assert table.labels["outcome"].to_list() == ["no", "yes", "yes"]
    with pytest.raises(InputError, match="line 10: 'green' in 'the colour'"):
        read(ARFF + "1,green,no\n", "t.arff")


def test_written_arff_is_read_by_scipy(tmp_path):
    frame = clinic()
    write_table(frame, tmp_path / "t.arff")
    rows, header = arff.loadarff(tmp_path / "t.arff")
    assert header.names()[-1] == "label"
    np.testing.assert_array_equal(rows["marker"], frame["marker"])


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".arff", ".xlsx"])
def test_odd_text_comes_back_unchanged(tmp_path, suffix):
    labels = ["=1+1", "<b>", "[red]", "'=x", "-", "a,\"b'", "@x", "-1", "two\nlines", "007"]
    labels += ["'a'", "=x'"]
    frame = pl.DataFrame({"label": labels, "=x": np.arange(12) * -0.5})
    write_table(frame, tmp_path / f"t{suffix}")
    table = read_table(tmp_path / f"t{suffix}", Options())
    assert table.labels["label"].to_list() == labels
    assert table.predictors().equals(frame.select("=x"))


def test_no_csv_cell_is_a_formula(tmp_path):
    write_table(pl.DataFrame({"=a": ["=1+1", "@x", "-1"], "b": [-2.0] * 3}), tmp_path / "t.csv")
    assert [list(row.values()) for row in rows_of(tmp_path / "t.csv")] == [
        ["'=1+1", "-2.0"], ["'@x", "-2.0"], ["-1", "-2.0"]
    ]  # fmt: skip
    assert (tmp_path / "t.csv").read_text().startswith("'=a,b")


def test_sheets(tmp_path):
    with Workbook(tmp_path / "t.xlsx") as book:
        for title, value in (("first", 1), ("second", 2)):
            sheet = book.add_worksheet(title)
            for row, line in enumerate(
                [["A title"], [], ["patient", "x", "class"], [7, value, "a"]]
            ):
                sheet.write_row(row, 1, line)
    with pytest.raises(InputError, match="several tables: first, second"):
        read_table(tmp_path / "t.xlsx", Options())
    table = read_table(tmp_path / "t.xlsx", Options(sheet="second"))
    assert (table.X.tolist(), table.rows["patient"].to_list()) == ([[2]], ["7"])


def test_a_table_of_thousands_of_columns(tmp_path):
    X = np.random.default_rng(0).normal(size=(4, 2500))
    pl.DataFrame(X).write_csv(tmp_path / "wide.csv")
    np.testing.assert_array_equal(read_table(tmp_path / "wide.csv", Options()).X, X)


def test_frames_are_read_like_files(tmp_path):
    frame = clinic()
    frame.write_csv(tmp_path / "t.csv")
    expected = whole(read_table(tmp_path / "t.csv", Options()))
    assert whole(read_table(frame, Options())) == expected
    assert whole(read_table(pd.DataFrame(frame.to_dict(as_series=False)), Options())) == expected


@pytest.mark.parametrize("limit", cells.LIMITS)
def test_a_table_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setitem(cells.LIMITS, limit, 3)
    with pytest.raises(InputError, match=f"limit of 3 {limit}"):
        read(CLEAN)


def test_every_real_table_is_read(data):
    paths = [path for path in (data / "table").glob("*.*") if path.suffix != ".md"]
    shapes = {path.name: read_table(path, Options()).X.shape for path in paths}
    assert shapes["chronic_kidney_disease.arff"] == (400, 24)
    assert shapes["z-alizadeh-sani.xlsx"] == (303, 56)
    assert shapes["acute-inflammations.data"] == (120, 8)
    assert shapes["cardio_train.csv"] == (69_301, 12)
