"""Tables as people really have them: each gives the right result, or names the cause."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from samples import clinic, roi, rois
from xlsxwriter import Workbook

import medclf
from medclf.core.dataset import Column
from medclf.core.errors import InputError, UsageError
from medclf.core.options import Options
from medclf.io.tables import read_table
from medclf.learn.encode import Encoder

NAN = np.nan
PEOPLE = "".join(f"{40 + n * 7 % 31},{60 + n * 11 % 23}.5,{n % 2}\n" for n in range(20))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.INFO, "medclf")


def file(text, name="t.csv"):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def read(text, name="t.csv", expected=None, **options):
    return read_table(file(text, name), Options.of(options), expected=expected)


def column(cells, **options):
    table = read("x;label\n" + "".join(f"{cell};a\n" for cell in cells), **options)
    return table.columns[0], table.X[:, 0]


def before(prefixes, rows=PEOPLE):
    return "".join(f"{prefix},{row}\n" for prefix, row in zip(prefixes, rows.split(), strict=False))


# What the cells mean


@pytest.mark.parametrize(
    "bands",
    [
        ["<65", ">=65"],
        ["≤ 2 cm", "> 2 cm"],
        ["<1.5", "≥1.5"],
        ["<40", "40-60", ">60"],
        ["0", "1", "2", "3", ">3"],
        ["1", "2", "4", "4s"],
        ["6 days", "2 weeks"],
    ],
)
def test_bands_are_nominal(bands):
    assert column(bands * 5)[0].values == tuple(sorted(bands))


def test_bands_are_not_read_as_numbers_among_numbers():
    with pytest.raises(InputError, match="'<65' is also written with the opposite sign"):
        column(["<65", ">=65", *range(30, 50)])


@pytest.mark.parametrize("word", ["none", "None", "nil", "n.d.", "(5)", "5-"])
def test_a_word_that_may_be_zero_or_a_gap_is_asked_about(word):
    cells = [word, 5, word, 10, word, 30]
    with pytest.raises(
        InputError, match=f"row 1, column x: '{re.escape(word)}' is not a number.*--missing"
    ):
        column(cells)
    np.testing.assert_array_equal(column(cells, missing=word)[1], [NAN, 5, NAN, 10, NAN, 30])
    assert column([word, "mild", "severe"])[0].values == tuple(sorted([word, "mild", "severe"]))


def test_two_units_in_one_column_are_refused():
    with pytest.raises(InputError, match="mixes mmol/L and mg/dL"):
        column([*(f"{n}.5 mmol/L" for n in range(12)), "85 mg/dL"])
    with pytest.raises(InputError, match="mixes % and bare numbers"):
        column(["5%", "0.07", "12%"])


def test_sentinels_are_named_and_can_be_made_gaps(caplog):
    rng = np.random.default_rng(0)
    frame = clinic(40, 1).with_columns(
        births=rng.integers(0, 12, 40),
        glucose=np.where(np.arange(40) < 4, 0, rng.integers(70, 180, 40)),
        age=np.where(np.arange(40) > 37, 999, rng.integers(20, 80, 40)),
    )
    medclf.describe(file(frame.write_csv()))
    assert "give --missing glucose=0,age=999" in caplog.text
    model = medclf.train("t.csv", model="logistic", missing="glucose=0,999")
    X = model.datasets[0].X
    assert np.isnan(X).sum(axis=0).tolist() == [0, 0, 0, 0, 0, 4, 2]
    blank = frame.with_columns(pl.col("glucose").replace(0, None), pl.col("age").replace(999, None))
    assert medclf.predict(model.path, frame).table.equals(medclf.predict(model.path, blank).table)


def test_missing_spares_the_label_unless_it_is_named():
    text = "x;label\n0,0;0\n1,5;1\n2,5;9\n"
    table = read(text, missing="0,label=9")
    np.testing.assert_array_equal(table.X[:, 0], [NAN, 1.5, 2.5])
    assert table.labels["label"].to_list() == ["0", "1", None]
    with pytest.raises(InputError, match="no column 'y' for --missing"):
        read(text, missing="y=0")


@pytest.mark.parametrize("option", [{"encoding": "latin-99"}, {"decimal": "dot"}])
def test_unknown_encodings_and_marks_are_refused(option):
    with pytest.raises(UsageError, match=f"--{next(iter(option))}"):
        Options.of(option)


# A model reads new tables as it read its own


def as_trained(training, new, name="new.csv", **options):
    return read(new, name, expected=read(training).columns, **options).X.tolist()


@pytest.mark.parametrize(
    "training",
    ["glucose,label\n3.9 mmol/L,a\n8.5 mmol/l,b\n", "glucose,label\n[mmol/L],\n3.9,a\n8.5,b\n"],
)
def test_another_unit_is_refused_by_both_names(training):
    for new in ("glucose\n85 mg/dL\n", "glucose\n85mg/dL\n", "id,glucose\n,mg/dL\na,85\n"):
        with pytest.raises(InputError, match=r"(?i)is in mg/dL; the model knows mmol/L"):
            as_trained(training, new)
    assert as_trained(training, "glucose\n5 MMOL/L\n6\n") == [[5], [6]]


def test_a_unit_that_training_did_not_name_is_not_assumed():
    with pytest.raises(InputError, match="is in lb; the model knows numbers without a unit"):
        as_trained("weight_kg,label\n70,a\n", "weight_kg\n150 lb\n")
    assert as_trained("weight_kg,label\n70,a\n", "weight_kg\n68 kg\n") == [[68]]
    with pytest.raises(InputError, match=r"lacks .*glucose \(mmol/L\).* It has 'glucose \(mg/dL\)"):
        as_trained("glucose (mmol/L),label\n5,a\n", "glucose (mg/dL)\n90\n")


GERMAN = "crp;plt;label\n6,9;1.275;well\n4,1;4.653;ill\n"


@pytest.mark.parametrize("crp", ["4", "4,0", ""])
def test_a_number_is_read_one_way_whatever_stands_beside_it(crp):
    assert as_trained(GERMAN, f"crp;plt\n{crp};4.500\n")[0][1] == 4500


@pytest.mark.parametrize(
    ("training", "new"),
    [
        (GERMAN, "crp;plt\n4.1;4.500\n"),
        (GERMAN, "crp,plt\n4,4.500\n"),
        ("crp,plt,label\n6.9,1.275,a\n", "crp;plt\n4;1,275\n"),
        ("crp,plt,label\n6.9,1.275,a\n", "crp;plt\n4,0;4.500\n"),
        ("crp,plt,label\n6.9,1275,a\n", "crp;plt\n4;4.500\n"),
    ],
)
def test_a_number_that_training_does_not_settle_is_refused(training, new):
    with pytest.raises(InputError, match=r"may be a fraction or thousands.*--decimal"):
        as_trained(training, new)


def test_decimal_settles_it():
    text = "a;b\n900;x\n1.275;y\n"
    with pytest.raises(InputError, match="--decimal"):
        read(text)
    assert [read(text, decimal=mark).X[1, 0] for mark in ("point", "comma")] == [1.275, 1275]


def test_the_reading_survives_the_model_file():
    rows = (
        f"{n % 7},5 mg;{1 + n % 2 * 3}.{100 + n * 37};{'мж'[n % 3 > 0]};{n % 2}\n"
        for n in range(20)
    )
    source = file(("доза;plt;пол;label\n" + "".join(rows)).encode("cp1251"))
    model = medclf.train(source, model="logistic", encoding="cp1251").path
    alone = file("доза;plt;пол\n4 mg;4.500;ж\n".encode("cp1251"), "alone.csv")
    beside = file("доза,plt,пол\n4,4500,ж\n2.5,1200,м\n", "beside.csv")
    first, second = (medclf.predict(model, new).table["p_1"][0] for new in (alone, beside))
    assert first == pytest.approx(second) and first > 0.8
    with pytest.raises(InputError, match="is in g; the model knows mg"):
        medclf.predict(model, file("доза,plt,пол\n4 g,4500,ж\n"))


# Which rows are samples


def test_savetxt_keeps_its_first_row():
    X = np.c_[np.random.default_rng(0).normal(size=(6, 2)), [0, 1] * 3]
    np.savetxt("t.csv", X, delimiter=",", header="a,b,label", comments="")
    table = read_table("t.csv", Options())
    assert np.array_equal(table.X, X[:, :2]) and set(table.labels["label"]) == {"0", "1"}


@pytest.mark.parametrize(
    "text",
    [
        "fitness,age,weight,label\n" + before(["poor", "good"] * 10) + "average,44,70.5,1\n",
        "surgery,age,weight,label\n" + before(["none", "partial"] * 10) + "total,44,70.5,1\n",
        "name,age,weight,label\n" + before("ABCDEFGHIJKLMNOPQRST") + "Max,44,70.5,1\n",
        "stage,age,weight,label\nm,n/a,,1\n" + before(["t", "u"] * 10),
        "age,weight,label\n<41,>70.5,1\n" + PEOPLE,
        "age,,label\n41,70.5,1\n" + PEOPLE,
        "41,,\n" + PEOPLE,
        "Anna,41,70.5,1\n" + before("ABCDEFGHIJKLMNOPQRST"),
        "fever,cough,label\n" + "fever,,a\n,cough,b\nfever,cough,b\n" * 7,
        "rare,41,70.5,1,no\n" + before(["t", "u"] * 10).replace("\n", ",no\n"),
        "400,402,label\n41,70.5,1\n" + PEOPLE,
    ],
)
def test_a_real_row_is_never_dropped(text):
    assert len(read(text).rows) == 21


@pytest.mark.parametrize(
    ("ids", "foot"),
    [
        (range(20), "Mean,50,70.5,0.5\nSD,5,7.5,0.5\nMin,20,50,0\nMax,80,99,1\n"),
        ([f"P{n}" for n in range(20)], "\nGrand total:,,,10\n"),
        ("ABCDEFGHIJKLMNOPQRST", "Total,{},{},10\n"),
        ("ABCDEFGHIJKLMNOPQRST", "Min,40,60.5,0\nAverage,{2:.1f},{3:.1f},0.5\n"),
    ],
)
def test_summaries_are_dropped_on_proof(ids, foot):
    X = np.loadtxt(PEOPLE.split(), delimiter=",")[:, :2]
    foot = foot.format(*X.sum(axis=0), *X.mean(axis=0))
    assert np.array_equal(read(f"id,age,weight,label\n{before(ids)}{foot}").X, X)


def test_blank_names_keep_the_header():
    table = read("age,,,label\n47,65.0,F,ill\n50,51.5,M,well\n72,76.0,M,ill\n")
    assert [c.name for c in table.columns] == ["age", "column2", "column3"]
    assert table.labels["label"].to_list() == ["ill", "well", "ill"]


def test_single_quotes_go():
    table = read(
        "'40-49','no','3','relapse'\n'50-59','no','-1','none'\n'40-49','yes','2','relapse'\n"
    )
    assert table.predictors().row(1) == ("50-59", "no", -1, "none")


@pytest.mark.parametrize("first", ["anna.png,rare", "anna,common", "x/anna.PNG,rare"])
def test_every_row_of_labels_without_a_header_is_read(first):
    for seed, name in enumerate(("anna", "bert", "carl")):
        roi(f"flat/{name}.png", seed=seed)
    labels = file(f"{first}\nbert,common\ncarl,common\n")
    assert "(no label)" not in (told := medclf.describe("flat", labels=labels))
    assert first.split(",")[1] in told


# Names of columns


def test_a_column_named_path_predicts_unless_it_lists_files():
    table = read("age,path,label\n37,ductal,0\n53,ductal/lobular,1\n54,ductal,0\n")
    assert table.columns[1] == Column("path", ("ductal", "ductal/lobular"))
    assert read("age,path\n40,ductal/lobular\n", expected=table.columns).X.tolist() == [[40, 1]]
    assert read("age,path,label\n37,a.png,0\n53,a.png,1\n").columns == (Column("age"),)


def test_two_columns_of_one_name_are_both_kept():
    table = read("bp,bp,label,label\n120,80,a,a\n130,85,b,b\n")
    assert table.predictors().to_dicts()[0] == {"bp": 120, "bp #2": 80}
    assert read("bp,bp\n1,2\n", expected=table.columns).X.tolist() == [[1, 2]]
    with pytest.raises(InputError, match="two columns are named bp"):
        read("bp,bp\n1,2\n", expected=table.columns[:1])
    assert read("bp,bp,x\n1,2,3\n", ignore="bp").columns == (Column("x"),)


def test_names_and_labels_like_patterns_stay_text(medclf_cli):
    frame = clinic(12, 1).with_columns(pl.col("label").replace({"ill": "*", "healthy": "^a$"}))
    file(frame.write_csv().replace("sex", "^y$").replace("noise", "*").replace("weight", "^.*$"))
    medclf_cli(
        "evaluate", "t.csv", "--model", "c45", "--folds", 2, "--jobs", 1, "--confounders", "*"
    )
    medclf_cli("train", "t.csv", "--model", "c45")
    medclf_cli("predict", "model.medclf", "t.csv", "--explain")
    assert pl.read_csv("predictions.csv")["predicted"].equals(frame["label"])
    as_frame = pd.read_csv("t.csv")
    assert medclf.predict("model.medclf", as_frame).table["predicted"].equals(frame["label"])


def test_only_common_values_of_very_many_get_an_indicator():
    codes = np.r_[np.arange(1000), [7] * 30, [9] * 9].astype(float)
    postcode = Column("zip", tuple(map(str, range(1000))))
    encoder = Encoder(None).fit(codes[:, None], (postcode,))
    assert encoder.names_ == ("zip=7", "zip=9")
    assert encoder.transform(np.c_[[7.0, 8.0]]).tolist() == [[1, 0], [0, 0]]


# Other formats


def test_a_workbook_is_exact_and_its_hidden_sheets_are_passed_over():
    numbers = [3e-10, 1.2345e-7, 0.1 + 0.2, 1.275, 123456789.125]
    with Workbook("t.xlsx") as book:
        sheet, hidden = book.add_worksheet(), book.add_worksheet("lists")
        sheet.write_row(0, 0, ["patient", "x", "typed", "label"])
        for row, number in enumerate(numbers, 1):
            sheet.write_row(row, 0, [f"00{row}", number, "4,5", "ab"[row % 2]])
        hidden.write_row(0, 0, ["a", "b"]), hidden.write_row(1, 0, [1, 2]), hidden.hide()
    table = read_table("t.xlsx", Options())
    np.testing.assert_allclose(table.X[:, 0], numbers, rtol=1e-15)
    assert table.X[0, 1] == 4.5 and table.rows["patient"][0] == "001"
    assert read_table("t.xlsx", Options(sheet="lists")).X.tolist() == [[1, 2]]


def test_arff_as_weka_reads_it():
    table = read(
        "@relation r\n@attribute d date yyyyMMdd\n@attribute x numeric {0.5}\n"
        "@attribute y {u,NA} {2}\n@attribute class {NA,null,Tis,TIS}\n@data\n"
        "20200111,1,u,NA\n20200212,2,NA,null\n20200111,7,?,Tis\n20200212,3,u,TIS\n",
        "t.arff",
    )
    assert table.columns == (Column("x"), Column("y", ("u", "NA")))
    np.testing.assert_array_equal(table.X[:, 1], [0, 1, NAN, 0])
    assert table.labels["class"].to_list() == ["NA", "null", "Tis", "TIS"]


STUDY = pl.DataFrame(
    {"age": [45.0, 999, 54], "pain": [0.0, 4, 10], "sex": [2.0, 1, None], "group": [1.0, 2, 1]}
)
VALUE_LABELS = {
    "age": {999: "unknown"},
    "pain": {0: "no pain", 10: "worst"},
    "sex": {1: "männlich", 2: "female"},
    "group": {1: "control", 2: "case"},
}


@pytest.mark.parametrize("suffix", ["sav", "zsav", "dta"])
def test_value_labels(suffix):
    def written(frame, name):
        write = pyreadstat.write_dta if suffix == "dta" else pyreadstat.write_sav
        how = {"compress": True} if suffix == "zsav" else {}
        write(frame, name, variable_value_labels=VALUE_LABELS, **how)
        return name

    table = read_table(written(STUDY, f"t.{suffix}"), Options(label=("group",)))
    assert table.columns == (Column("age"), Column("pain"), Column("sex", ("männlich", "female")))
    np.testing.assert_array_equal(table.X, [[45, 0, 1], [NAN, 4, 0], [54, 10, NAN]])
    assert table.labels["group"].to_list() == ["control", "case", "control"]
    one = read_table(written(STUDY[:1], f"one.{suffix}"), Options(), expected=table.columns)
    assert one.X.tolist() == [[45, 0, 1]]
    coded = read_table(f"t.{suffix}", Options(label=("group",), missing=("sex=2", "pain=worst")))
    assert np.isnan(coded.X[[0, 2], [2, 1]]).all()


def test_values_that_spss_declares_missing_are_gaps():
    pyreadstat.write_sav(STUDY, "t.sav", missing_ranges={"age": [999.0]})
    assert np.isnan(read_table("t.sav", Options()).X[1, 0])


def test_sas_takes_its_labels_from_the_catalogue_beside_it(monkeypatch):
    pyreadstat.write_xport(STUDY, "t.xpt", variable_format={"sex": "SEXFMT8."})
    assert read_table("t.xpt", Options()).X[0].tolist() == [45, 0, 2, 1]
    about = pyreadstat.metadata_container()  # the library writes no catalogues
    about.value_labels = {"SEXFMT": VALUE_LABELS["sex"]}
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path, **how: (None, about))
    file("", "formats.sas7bcat")
    assert read_table("t.xpt", Options()).columns[2].values == ("männlich", "female")


# Tables without their recipe


@pytest.fixture
def measured():
    rois("rois", 6)
    for levels in (32, 256):
        made = medclf.features("rois", levels=levels, output=f"made{levels}.csv", jobs=1)
        pd.read_csv(made.path)[::-1].assign(x=1).round(4).to_csv(f"edited{levels}.csv", index=False)


def test_an_edited_table_still_says_how_it_was_measured(measured, caplog):
    for training in ("made32.csv", "edited32.csv"):
        model = medclf.train(training, model="knn").path
        assert len(medclf.predict(model, "edited32.csv").table) == 12
        for new in ("edited256.csv", pd.read_csv("edited256.csv")):
            with pytest.raises(InputError, match="levels 256, not 32"):
                medclf.predict(model, new)
    with pytest.raises(InputError, match="levels 256, not 32"):
        medclf.load(model).predict(pd.read_csv("edited256.csv"))
    medclf.predict(model, pd.read_csv("edited256.csv").drop(columns="meta_settings"))
    assert "it was not checked that it was measured with the model's settings" in caplog.text
    joined = pd.concat([pd.read_csv("edited32.csv"), pd.read_csv("edited256.csv")])
    with pytest.raises(InputError, match="joins rows that were made with other settings"):
        medclf.train(joined, model="knn")


def test_predict_does_not_read_the_source_of_a_reduced_table():
    reduced = medclf.reduce(file(clinic().write_csv()), method="pca")
    model = medclf.train(reduced.path, model="logistic").path
    for new in (reduced.path, file(reduced.path.read_text(), "copy.csv")):
        with pytest.raises(InputError, match=r"made by `medclf reduce`.*give it the unreduced"):
            medclf.predict(model, new)
