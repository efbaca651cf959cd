"""Labels as they are published, and the choice of each file's patient."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile
from samples import roi, rows_of

import medclf
from medclf.core.dataset import PATIENT_FROM
from medclf.core.errors import InputError, UsageError
from medclf.core.media import IMAGES
from medclf.core.options import Options
from medclf.ct.demo import dicom_slice
from medclf.io.collections import read_collection
from medclf.io.recipes import read_recipe
from medclf.sound.recordings import read_recordings
from medclf.study.training import options_of


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEDCLF_PSEUDONYM_KEY", "test")


def tables(*texts):
    paths = [Path(f"table{at}.csv") for at in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text if isinstance(text, str) else "\n".join(text), encoding="utf-8")
    return paths


def read(names, *texts, **options):
    """The rows of empty picture files, in the order of `names`."""
    for name in names:
        (path := Path("in", f"{name}.png")).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    rows = read_collection("in", IMAGES, Options.of({"labels": tables(*texts), **options})).rows
    return pl.DataFrame({"id": list(names)}).join(rows, on="id", maintain_order="left")


def dicom(name, patient, **fields):
    (path := Path("in", f"{name}.dcm")).parent.mkdir(parents=True, exist_ok=True)
    dataset = dicom_slice(np.zeros((8, 8), np.int16), 0, (1, 1, 1), name)
    dataset.update({"PatientID": patient, **fields})
    dataset.save_as(path, enforce_file_format=True)


def cut(**options):
    return rows_of(medclf.rois("in", size=8, lungs="none", jobs=1, **options).path / "index.csv")


def people(rows):
    return rows["patient"].n_unique(), *rows[PATIENT_FROM].unique()


@pytest.mark.parametrize(
    ("column", "options", "expected"),
    [
        ("mrn", {"patient": "mrn"}, (12, "option")),
        ("mrn", {"patient": "MRN", "patient_pattern": r"M\d"}, (10, "option")),
        ("patient_id", {}, (12, "labels")),
        ("case_id", {}, (12, "labels")),
        ("patient_id", {"layout": "patient/file"}, (36, "option")),
    ],
)
def test_options_and_tables_outrank_folders_of_visits(column, options, expected):
    table = [f"image,{column},label", *(f"im{n},M{n // 3},{n // 3 % 2}" for n in range(36))]
    assert people(read([f"v{n}/im{n}" for n in range(36)], table, **options)) == expected


@pytest.mark.parametrize("lesion", ["L{n}", "{own}"])
def test_patient_folders_outrank_lesions_which_are_kept(lesion):
    lines = (f"im{n},{lesion.format(n=n, own=n % 3)},{n % 2}" for n in range(36))
    rows = read([f"f{n // 3}/im{n}" for n in range(36)], ["image,lesion_id,label", *lines])
    assert people(rows) == (12, "folder")
    assert rows["meta_key_lesion_id"][4] == lesion.format(n=4, own=1)


def test_folders_of_classes_do_not_outrank_lesions():
    table = ["image,lesion_id,label", *(f"im{n},L{n // 2},c{n // 4}" for n in range(8))]
    assert people(read([f"all/c{n // 4}/im{n}" for n in range(8)], table)) == (4, "labels")


@pytest.mark.parametrize(
    ("form", "source", "keys"),
    [
        ("ill/{v}0X/patient{w}", "name", ["meta_key_folder"]),
        ("ill/{v}0X/case{w}", "name", ["meta_key_folder"]),
        ("ill/scan{w}{v}/Subj-{w}_{v}", "name", []),
        ("ill/patient{w}_visit{v}/a", "name", []),
        ("ill/w{w}/case{v}", "folder", ["meta_key_case"]),
        ("patient_2020_export/pat{w}/{v}", "name", []),
    ],
)
def test_a_word_and_a_number_outrank_a_folder(form, source, keys):
    rows = read([form.format(w=w, v=v) for w in range(5) for v in range(3)])
    assert people(rows) == (5, source)
    assert rows["patient"].rle_id().to_list() == sorted([*range(5)] * 3)
    assert rows.select("^meta_key_.*$").columns == keys


def test_a_class_called_patient_numbers_no_one():
    assert {"patient", PATIENT_FROM}.isdisjoint(read(["patient/1", "control/1", "case/2"]).columns)


def test_headers_outrank_folders_of_studies():
    for n in range(6):
        dicom(f"ill/study{n}/a", f"MRN{n // 2}")
    assert people(listed()) == (3, "header")


def listed(**options):
    return read_collection("in", IMAGES, Options.of(options)).rows


@pytest.mark.parametrize(
    ("folder", "patient", "fields"),
    [
        ("case{n}", "ANONYMOUS", {}),
        ("f{n}", "Anonymized Patient", {}),
        ("f{n}", "000000", {}),
        ("patient_{n}", "4711", {}),
        ("Doe{n}", "4711", {"PatientBirthDate": "195{n}0101"}),
    ],
)
def test_one_id_for_all_is_no_id(folder, patient, fields):
    for n in range(3):
        own = {key: value.format(n=n) for key, value in fields.items()}
        for at in range(2):
            dicom(f"{folder.format(n=n)}/{at}", patient, **own)
    index = cut()
    assert len({row["patient"] for row in index}) == 3
    assert "Doe" not in str(index)
    assert "header" not in listed().get_column(PATIENT_FROM, default=[])


def test_a_slip_in_one_header_does_not_part_a_patient():
    dicom("a", "1", PatientBirthDate="19500101")
    dicom("b", "1", PatientBirthDate="19500110")
    dicom("c", "2")
    assert people(listed()) == (2, "header")


def test_a_table_of_dicom_ids_joins_and_undoes_no_pseudonym():
    for n in range(4):
        dicom(f"s{'abcd'[n]}/x", f"MRN-{n // 2}")
    index = cut(labels=tables("patient_id,label\nMRN-0,ill\nMRN-1,well\n"))
    assert sorted(row["label"] for row in index) == ["ill", "ill", "well", "well"]
    assert len({row["patient"] for row in index}) == 2
    assert "MRN" not in str(index)


@pytest.mark.parametrize(("options", "source"), [({}, "folder"), ({"patient": "none"}, "none")])
def test_the_source_of_the_patient_is_carried_through_an_index(options, source):
    for name in ("ann/1", "ann/2", "bob/1"):
        roi(f"in/{name}.png", size=8)
    cut(**options)
    rows = rows_of(medclf.features("rois", jobs=1).path)
    assert {row[PATIENT_FROM] for row in rows} == {source}
    assert ("patient" in rows[0]) == (source != "none")


def test_a_table_outranks_what_an_index_only_guessed():
    Path("index.csv").write_text(f"path,patient,{PATIENT_FROM}\na.png,a,name\nb.png,b,name\n")
    options = Options.of({"labels": tables("file,patient,label\na,P,x\nb,P,y\n")})
    assert people(read_collection("index.csv", IMAGES, options).rows) == (1, "labels")


def test_what_may_identify_someone_is_carried_as_text():
    header = "image,label,age,sex,Nom,Номер,born,study id,secret id"
    lines = (
        f"im{n},{n % 2},{50 + n},{'fm'[n % 2]},N{'abcdefgh'[n]},0{40000 + n},195{n}-01-01,7,s{n}"
        for n in range(8)
    )
    rows = read([f"im{n}" for n in range(8)], [header, *lines], ignore="secret id")
    assert rows.drop("id", "path").row(1, named=True) == {
        "label": "1",
        "meta_age": 51,
        "meta_sex": "m",
        "meta_key_Nom": "Nb",
        "meta_key_Номер": "040001",
        "meta_key_born": "1951-01-01",
        "meta_key_study id": "7",
    }


def test_recordings_with_a_row_for_each_patient():
    Path("in").mkdir()
    for name in (f"{who}_{site}" for who in (1001, 1002, 10011) for site in ("AV", "MV")):
        soundfile.write(f"in/{name}.wav", np.zeros(8), 4000)
    text = "Patient ID,Murmur,Also\n1001,Absent,10011.0\n1002,Present,nan\n10011,Unknown,1001.0\n"
    rows = read_recordings("in", Options.of({"labels": tables(text), "label": "Murmur"})).rows
    assert sorted(rows["patient", "label", "meta_key_Also"].unique().rows()) == [
        ("1001", "Absent", "10011"),
        ("10011", "Unknown", "1001"),
        ("1002", "Present", None),
    ]


@pytest.mark.parametrize(
    ("form", "key"),
    [
        ("P{w}_{v}", "P{w}"),
        ("{w:03}-{v}", "{w}.0"),
        ("img_{w}_{v}", "{w}"),
        ("2021_LIDC-{w:04}_{v}", "lidc_{w}"),
        ("all/p{w} (old)/{v}", "P-{w}"),
        ("p{w}/visit{v}/a", "P{w}"),
        ("Subject{w}x{v}", "{w}"),
    ],
)
@pytest.mark.parametrize("column", ["id", "Patient ID"])
def test_a_patients_row_joins_on_whole_tokens(form, key, column):
    numbers = [1, 2, 3, 11, 12, 21]
    table = [
        f"no,{column},class",
        *(f"{at},{key.format(w=w)},c{w}" for at, w in enumerate(numbers)),
    ]
    rows = read([form.format(w=w, v=v) for w in numbers for v in (1, 2)], table)
    assert rows["label"].to_list() == [f"c{w}" for w in numbers for _ in "ab"]
    assert rows["patient"].n_unique() == 6


@pytest.mark.parametrize("column", ["age", "patient_id"])
def test_numbers_that_meet_by_chance_do_not_join(column):
    with pytest.raises(InputError, match="no column names the files"):
        read([f"B{w}_{v}" for w in "123" for v in "123"], f"{column},class\n1,a\n2,b\n3,a\n")


def test_names_join_in_other_spellings_only_where_that_is_clear(caplog):
    names = ["IMG_001", "img-2", "003", "07", "7", "8", "a_1_12", "a_11_2", "12-345", "x09", "x009"]
    lines = ["img 1", "IMG_2.JPG", "3.0", "07", "7", "08", "008", "A-1-12", "A-11-2", "12345", "x9"]
    rows = read(names, ["file,label", *(f"{name},c{at}" for at, name in enumerate(lines))])
    assert rows["label"].to_list() == [
        *("c0", "c1", "c2", "c3", "c4", None, "c7", "c8", "c9", None, None)
    ]
    assert "3 file(s) have no row" in caplog.text


def test_two_columns_that_name_the_files_differently_are_refused():
    text = "left,right,label\na,b,x\nb,a,y\n"
    with pytest.raises(InputError, match="left and right both name"):
        read("ab", text)
    assert read("ab", text, ignore="left")["label"].to_list() == ["y", "x"]
    assert read("ab", "file,label\na,x\nb,y\n", ignore="file")["label"].to_list() == ["x", "y"]


TRUTH = "image,MEL,NV,BCC\na,1.0,0.0,0.0\nb,1.0,0.0,0.0\nc,0.0,1.0,0.0\nd,0.0,0.0,1.0\n"
FACTS = "image,age,method,lesion_id\nD.jpg,4,x,\nc,3,x,L2\nb,2,y,L1\na,1,y,L1\n"
MERGED = [
    f"{truth},{facts.partition(',')[2]}"
    for truth, facts in zip(TRUTH.split(), [FACTS.split()[0], *FACTS.split()[:0:-1]], strict=True)
]


@pytest.mark.parametrize("texts", [(TRUTH, FACTS), (FACTS, TRUTH), (MERGED,), (MERGED, TRUTH)])
def test_one_hot_classes_beside_other_facts(texts):
    assert read("abcd", *texts)["label", "patient", "meta_age"].rows() == [
        ("MEL", "L1", 1),
        ("MEL", "L1", 2),
        ("NV", "L2", 3),
        ("BCC", "d", 4),
    ]


@pytest.mark.parametrize("header", ["race_1,race_2,race_3,grade", "white,black,asian,diagnosis"])
def test_flags_that_may_not_be_the_class_are_not_taken_for_it(header):
    with pytest.raises(InputError, match="Give --label"):
        read("abc", f"image,{header}\na,1,0,0,x\nb,0,1,0,x\nc,0,0,1,y\n")


@pytest.mark.parametrize("order", [1, -1])
def test_one_table_names_the_patients_and_another_their_classes(order):
    texts = ["image,patient_id\na,P1\nb,P1\nc,P2\n", "Patient ID,dx\np-1,ill\np-2,well\n"]
    rows = read("abc", *texts[::order])
    assert rows["patient", "label"].rows() == [("P1", "ill"), ("P1", "ill"), ("P2", "well")]


def test_tables_of_different_files_add_up_and_tables_that_disagree_are_refused(caplog):
    first = "file,label\na,ill\nb,well\n"
    rows = read("abc", first, "image,class\nb,Well\nc,ill\n")
    assert rows["label"].to_list() == ["ill", "well", "ill"]
    assert "have no row" not in caplog.text
    with pytest.raises(InputError, match=r"table0\.csv and table1\.csv disagree on b"):
        read("abc", first, "image,class\nb,ill\nc,ill\n")


def test_the_label_in_the_name():
    names = ["x/BP1_Asthma,E W", "x/DP1_Asthma,E W", "x/BP2_asthma,C", "x/BP3_N,N"]
    pattern = "_([^,]+),"
    rows = read(names, label_pattern=pattern, patient_pattern=r"P(\d+)")
    assert rows["label"].to_list() == ["Asthma"] * 3 + ["N"] and people(rows) == (3, "option")
    rows = read(names, "patient,age\nBP1,5\nDP1,5\nBP2,6\nBP3,7\n", label_pattern=pattern)
    assert rows["label", "meta_age"].row(3) == ("N", 7)
    with pytest.raises(InputError, match="'N' by --label-pattern and 'COPD' in the table"):
        read(names, "patient,label\nBP1,asthma\nBP2,asthma\nBP3,COPD\n", label_pattern=pattern)
    with pytest.raises(InputError, match=re.escape("finds nothing in 'x/BP3_N,N'")):
        read(names, label_pattern="_(.sthma)")
    with pytest.raises(UsageError, match="--label-pattern is no regular"):
        read(names, label_pattern="(")


def test_one_recording_under_three_filters_is_one_patient():
    Path("in").mkdir()
    for name in (
        f"{kind}P{n}_{dx},E W,P L L,3{n},M" for kind in "BDE" for n, dx in enumerate("AN")
    ):
        soundfile.write(f"in/{name}.wav", np.zeros(8), 4000)
    rows = read_recordings("in", Options(label_pattern="_([^,]+),")).rows
    assert sorted(rows["patient", "label"].unique().rows()) == [("0", "A"), ("1", "N")]


def test_recipes_record_every_table_and_the_pattern(medclf_cli):
    for n in range(4):
        roi(f"in/{'ab'[n % 2]}{n}.png", seed=n)
    first, second = tables("file,age\na0,1\nb1,2\n", "file,sex\na2,f\nb3,m\n")
    medclf_cli("features", "in", "--labels", first, "--labels", second, "--label-pattern", "^(.)")
    inputs = json.loads(Path("features.csv.recipe.json").read_text())["inputs"]
    assert [entry["path"] for entry in inputs.values()] == ["in", first.name, second.name]
    again = options_of(read_recipe(Path("features.csv")).last, Options())
    assert (again.labels, again.label_pattern) == ((first.resolve(), second.resolve()), "^(.)")
