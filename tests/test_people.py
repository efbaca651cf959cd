"""Who is whose: one synthetic study, stored carelessly in many ways, never leaks."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image
from samples import clinic, rows_of, saved
from scipy import ndimage

import medclf
from medclf import InputError
from medclf.core.fingerprints import fingerprints, signs_of
from medclf.study.copies import picture_copies
from medclf.study.names import natural_order, person_codes
from medclf.study.neighbours import nearest_outside

PEOPLE, VISITS = 80, 5


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluated(*inputs, **options):
    if len(inputs) == 1:
        options = {"model": "knn"} | options
    return medclf.evaluate(*inputs, output="report", jobs=1, **options).metrics


def auc(metrics):
    return metrics["results"][0]["metrics"]["auc"]["value"]


def visits(seed=0, signal=0.0, people=PEOPLE, each=VISITS):
    """Rows that are alike within a person, whose label is a coin toss; and whose they are."""
    rng = np.random.default_rng(seed)
    who, ill = np.repeat(np.arange(people), each), rng.permutation(people) % 2
    own = rng.normal(size=(people, 8)) + signal * ill[:, None]
    values = (own[who] + 0.3 * rng.normal(size=(len(who), 8))).round(4)
    return pl.DataFrame(values).with_columns(label=np.where(ill[who], "ill", "well")), who


def spelt(rng, who):
    """Each row's id, in one of the ways that people write them."""
    prefix = rng.choice(["", "P", "sub-", "Н-", "患者", "2019/H3/"])
    separator, number = rng.choice(list("_- .")), rng.permutation(9000)[: who.max() + 1] + 100
    form = rng.choice(
        ["{p}{n}", "{p}{n}{s}v{v}", "{p}{n}{s}{side}", "visit{v}{s}{p}{n}", "{p}{n:0{v}}"]
    )
    return [
        form.format(p=prefix, n=number[w], s=separator, v=row % VISITS + 3, side="LR"[row % 2])
        for row, w in enumerate(who)
    ]


def stored_table(seed, signal):
    rng = np.random.default_rng([seed, 1])
    frame, who = visits(seed, signal)
    if seed % 5 == 0:  # no key: only the order tells
        return frame
    header = rng.choice(["Fallnummer", "Пациент", "dossier", "编号", "patient_id", "id", "x7"])
    frame = frame.insert_column(0, pl.Series(str(header), spelt(rng, who)))
    if rng.random() < 0.3:
        frame = pl.concat([frame, frame.sample(60, seed=seed)])
    frame.sample(fraction=1, shuffle=True, seed=seed).write_csv(
        "t.csv", separator=rng.choice(list(",;\t"))
    )
    return "t.csv"


@pytest.mark.parametrize("seed", range(20))
def test_a_table_scores_as_if_its_patients_were_declared(seed):
    assert auc(evaluated(stored_table(seed, signal=0))) < 0.7
    frame, who = visits(seed, signal=1.2)
    truth = auc(evaluated(frame.with_columns(patient=who)))
    assert truth > 0.85 and auc(evaluated(stored_table(seed, signal=1.2))) > truth - 0.04


def texture(rng, signal=0.0, width=24):
    field = ndimage.gaussian_filter(rng.normal(size=(24, width)), rng.uniform(0.4, 2.2, 2))
    level, contrast = rng.uniform(70, 130) + signal, rng.uniform(8, 30)
    return np.uint8(np.clip(level + contrast * field / field.std(), 0, 255))


def as_jpeg(image):
    image.save(buffer := io.BytesIO(), "JPEG", quality=92)
    return Image.open(buffer)


EDITS = (
    lambda image: image,
    lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    lambda image: image.transpose(Image.Transpose.ROTATE_90),
    lambda image: image.resize((26, 26), Image.Resampling.BICUBIC),
    as_jpeg,
)
LAYOUTS = (
    "{y}/{w:04}_slice{v}.png",
    "{y}/Kranke {w} - {v}.png",
    "{y}/s{v}-ab{w}.png",
    "{y}/{y} ({c}).png",
    "{y}/{y} case ({c}).png",
    "{y}/P{w}_{side}/{v}.png",
    "{y}/{v}00X/img{w}.png",
    "{y}/exam{c}/n{w}/a.png",
    "{y}/{r}.png",  # copies
)


def stored_pictures(folder, layout, signal=0.0, people=50):
    rng, count = np.random.default_rng(LAYOUTS.index(layout)), [0, 0]
    numbers = iter(rng.permutation(people * VISITS))
    for w, ill in enumerate(rng.permutation(people) % 2, 1):
        field = texture(rng, signal * ill, 24 * VISITS)
        for v in range(VISITS):
            count[ill] += 1
            names = {"w": w, "v": v + 1, "c": count[ill], "side": "LR"[v % 2], "r": next(numbers)}
            path = Path(folder, layout.format(y=("well", "ill")[ill], **names))
            path.parent.mkdir(parents=True, exist_ok=True)
            tile = Image.fromarray(field[:, 24 * v * ("{r}" not in layout) :][:, :24])
            (EDITS[v](tile) if "{r}" in layout else tile).save(path)
    return folder


@pytest.mark.parametrize("layout", LAYOUTS)
def test_pictures_score_at_chance_unless_there_is_a_signal(layout):
    assert auc(evaluated(medclf.features(stored_pictures("noise", layout), jobs=1))) < 0.72
    signal = medclf.features(stored_pictures("signal", layout, signal=90), jobs=1)
    assert auc(evaluated(signal, model="logistic")) > 0.95


def test_counted_slices_are_found_in_a_study_of_few_patients():
    table = medclf.features(stored_pictures("x", "{y}/{y} case ({c}).png", people=12), jobs=1)
    assert "follow one another" in medclf.train(table, model="knn").datasets[0].people.sentence


@pytest.mark.parametrize("layout", [LAYOUTS[0], LAYOUTS[-1]])
def test_a_network_gets_the_same_people(layout):
    pytest.importorskip("timm")
    small = {"epochs": 1, "size": 16, "depth": 1, "width": 2}
    metrics = evaluated(stored_pictures("x", layout), model="cnn", params=small, holdout=0.2)
    assert (metrics["protocol"]["samples"], metrics["protocol"]["groups"]) == (50, 10)


def test_the_terminal_and_the_page_say_what_was_found(medclf_cli):
    frame, who = visits()
    ids = [f"P{w:03}_v{row % VISITS}" for row, w in enumerate(who)]
    ran = medclf_cli("evaluate", saved(frame.with_columns(patient_id=pl.Series(ids)), "t.csv"))
    line = "400 rows are 80 people, by the first part of `patient_id`"
    assert line in ran.err and line in Path("report/report.html").read_text()
    assert rows_of("report/predictions.csv")[7]["patient"] == "P001"
    assert "declares" in medclf_cli("evaluate", "t.csv", "--patient", "none", "--model", "knn").err
    assert auc(json.loads(Path("report/metrics.json").read_text())) > 0.9
    saved(visits(each=1)[0], "t.csv")
    assert "looked for" in medclf_cli("evaluate", "t.csv").err


def test_ids_are_one_person_however_spelt_and_stay_as_written():
    ids = ["P-007", "p7", "P 7", "0012", "12.0", "123-056", "123056", "1-11", "11-1", None]
    codes = person_codes(pl.Series(ids)).tolist()
    assert [codes.index(code) for code in codes] == [0, 0, 0, 3, 3, 5, 5, 7, 8, 9]
    frame = clinic().with_columns(
        patient=pl.when(pl.int_range(90) % 2 == 0)
        .then("patient")
        .otherwise(pl.col("patient").str.replace("P0", "p-"))
    )
    assert evaluated(frame)["protocol"]["patients"] == 30
    assert [row["patient"] for row in rows_of("report/predictions.csv")[:2]] == ["P000", "p-00"]


def test_natural_order_counts():
    assert natural_order(pl.Series(["a (10)", "A (9)", "a (009b)"])).tolist() == [1, 2, 0]


def test_a_number_that_only_repeats_the_label_is_a_key_and_no_predictor():
    rng = np.random.default_rng(0)
    who = np.repeat(rng.permutation(500)[:60], 4)
    frame = pl.DataFrame(
        {"nr7": who, "x": rng.normal(size=240), "label": rng.permutation(500)[who] % 2}
    )
    metrics = evaluated(frame.sample(fraction=1, shuffle=True, seed=0), model="forest")
    assert metrics["protocol"]["patients"] == 60 and auc(metrics) < 0.7


def test_whole_number_measurements_are_no_keys():
    rng = np.random.default_rng(0)
    age = np.sort(rng.integers(20, 90, 800))
    frame = pl.DataFrame(
        {"age": age, "born": 2020 - age, "pulse": age // 2 + rng.integers(50, 56, 800)}
    ).with_columns(label=age + rng.normal(0, 3, 800) > 60, x=rng.normal(size=800))
    metrics = evaluated(frame)
    assert metrics["protocol"]["patients"] is None and metrics["protocol"]["groups"] == 800
    assert metrics["results"][0]["dimensions"] == 4


@pytest.mark.parametrize(("name", "sites"), [("hospital", 4), ("Einrichtung", 12), ("device", 30)])
@pytest.mark.parametrize("each", [1, 3])
def test_a_site_is_audited_and_joins_no_one(name, sites, each):
    frame, who = visits(people=360, each=each)
    site = who * sites // 360
    shift = 3 * np.random.default_rng(1).normal(size=(sites, 8))[site]
    frame = pl.DataFrame(frame.drop("label").to_numpy() + shift).with_columns(
        frame["label"], pl.Series(name, [f"H{number}" for number in site])
    )
    metrics = evaluated(frame.with_columns(patient=who) if each > 1 else frame)
    assert metrics["protocol"]["groups"] == 360
    assert f"meta_{name}" in metrics["audits"]["confounders"]


def test_patients_who_name_each_other_are_one():
    frame = clinic().with_columns(
        earlier=pl.col("patient").replace_strict(
            {"P000": "P002", "P002": "P000", "P001": "P003", "P003": "P001"}, default=None
        )
    )
    assert evaluated(frame, ignore="earlier")["protocol"]["patients"] == 28


def test_oversampled_tables_do_not_leak():
    rng = np.random.default_rng(0)
    frame = visits(people=300, each=1)[0].with_columns(label=np.arange(300) < 50)
    rare = frame.head(50).drop("label").to_numpy()
    start = rng.integers(50, size=200)
    near = np.argsort(((rare[:, None] - rare) ** 2).sum(2), 1)[start, rng.integers(1, 6, 200)]
    made = rare[start] + rng.random((200, 1)) * (rare[near] - rare[start])
    with pytest.raises(InputError, match=r"SMOTE.*balance="):
        evaluated(pl.concat([frame, pl.DataFrame(made.round(3)).with_columns(label=True)]))
    flags = pl.DataFrame(rng.integers(2, size=(300, 12))).with_columns(label=np.arange(300) < 50)
    assert auc(evaluated(pl.concat([flags, *[flags.head(50)] * 4]))) < 0.65


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_data_on_a_line_or_in_a_plane_are_not_oversampled(columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, columns)) @ rng.normal(size=(columns, 6))
    assert auc(evaluated(pl.DataFrame(X).with_columns(label=X[:, 0] > 0))) > 0.9


def test_copies_are_found_in_every_turn_and_nothing_else_is():
    rng = np.random.default_rng(0)
    pictures = [Image.fromarray(texture(rng)).resize((48, 48)) for _ in range(400)]
    copies = [
        EDITS[4 * (n % 2)](image.transpose(n % 7).resize((40 + n % 20,) * 2))
        for n, image in enumerate(pictures[:100])
    ]
    blanks = [Image.new("L", (8, 8), level) for level in (0, 0, 90)]
    prints = [fingerprints(np.asarray(image)[None])[0] for image in (*pictures, *copies, *blanks)]
    numbers = picture_copies(signs_of([*prints, None, "damaged"]))
    assert (numbers[:100] == numbers[400:500]).all() and len(set(numbers)) == 405


def test_a_picture_that_many_patients_have_is_a_blank():
    rng = np.random.default_rng(0)
    common = texture(rng)
    for number in range(12):
        folder = Path("x", "ab"[number % 2], f"p{number}")
        folder.mkdir(parents=True)
        for name, pixels in (("own", texture(rng)), ("common", common)):
            Image.fromarray(pixels).save(folder / f"{name}.png")
    shutil.copy("x/a/p0/own.png", "x/a/p2/again.png")
    assert evaluated(medclf.features("x"))["protocol"]["groups"] == 11


@pytest.mark.parametrize("first_visits", [1, 3])
def test_a_test_set_that_shares_an_undeclared_key_is_refused(first_visits):
    frame, who = visits()
    frame = frame.with_columns(Akte=pl.Series([f"Z{w * 37}" for w in who]))
    early = np.arange(len(who)) % VISITS < first_visits
    model = medclf.train(frame.filter(early & (who < 50)), model="knn")
    with pytest.raises(InputError, match=r"shares 50 patient.*`Akte`"):
        evaluated(model, frame.filter(~early).with_columns(pl.col("Akte").str.to_lowercase()))
    assert evaluated(model, frame.filter(who >= 50))["protocol"]["patients"] == 30


def test_equal_row_numbers_and_file_names_are_not_equal_people():
    model = medclf.train(visits(0, each=1)[0].with_row_index("id"), model="knn")
    assert evaluated(model, visits(1, each=1)[0].with_row_index("id"))["protocol"]["samples"] == 80
    stored_pictures("x", LAYOUTS[3], people=80)
    for label in ("ill", "well"):  # each side counts its files from 1
        Path("test", label).mkdir(parents=True)
        for number in range(1, 51):
            Path(f"x/{label}/{label} ({150 + number}).png").rename(
                f"test/{label}/{label} ({number}).png"
            )
    model = medclf.train(medclf.features("x"), model="knn")
    assert evaluated(model, "test")["protocol"]["samples"] == 100


@pytest.mark.parametrize("layout", [LAYOUTS[0], LAYOUTS[3], LAYOUTS[-1]])
def test_files_dealt_at_random_into_a_test_folder_are_refused(layout):
    stored_pictures("x/train", layout)
    files = sorted(Path("x/train").glob("*/*"))
    for number in np.random.default_rng(0).permutation(len(files))[:70]:
        target = Path("x/test", *files[number].parts[2:])
        target.parent.mkdir(parents=True, exist_ok=True)
        files[number].rename(target)
    with pytest.raises(InputError, match="that the training split has too"):
        evaluated(medclf.features("x"))
    model = medclf.train(medclf.features("x/train"), model="knn")
    with pytest.raises(InputError, match="shares"):
        evaluated(model, "x/test")


def test_a_split_that_parts_a_few_patients_is_mended():
    frame = clinic().with_columns(split=np.where(np.arange(90) < 61, "train", "test"))
    for inputs in ([frame], [medclf.train(frame, model="knn"), frame]):
        metrics = evaluated(*inputs)
        assert (metrics["protocol"]["samples"], metrics["protocol"]["patients"]) == (27, 9)
    assert any("taken out of the test side" in text for text in metrics["warnings"])


@pytest.mark.parametrize("header", ["Vollständiger Name", "c1"])
@pytest.mark.parametrize("each", [1, 4])
def test_names_reach_no_model_and_no_page(header, each):
    frame, who = visits(people=18, each=each)
    names = [
        f"{first} {last}"
        for first in ("Zora", "Ulf", "Ines")
        for last in ("Qa", "Xo", "Yu", "Wex", "Vy", "Jol")
    ]
    frame = frame.with_columns(pl.Series(header, names).gather(who))
    model = medclf.train(saved(frame, "t.csv"), model="id3")
    evaluated(model, model=None)
    with zipfile.ZipFile(model) as archive:
        texts = [archive.read("manifest.json").decode(), Path("report/report.html").read_text()]
    assert not any("Zora" in text for text in texts)


def test_pseudonyms_of_another_key_are_refused():
    def keyed(first, mark):
        frame = clinic(seed=first, first=first)
        return frame.with_columns(patient="p-abcdefabc" + pl.col("patient").str.tail(3) + mark)

    model = medclf.train(keyed(0, "-k0a0a"), model="knn")
    assert auc(evaluated(model, keyed(50, "-k0a0a"))) > 0.9
    for mark in ("-k1b1b", ""):
        with pytest.raises(InputError, match="another key"):
            evaluated(model, keyed(50, mark))


def test_a_model_of_format_1_still_has_its_overlap_found():
    shutil.copytree(Path(__file__).parent / "stored/format1", "old")
    shutil.copytree("old/rois", "new")
    for path in Path("new").glob("*/*/*.png"):
        Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path)
    with pytest.raises(InputError, match="shares 6 source file"):
        evaluated("old/chain.medclf", "new", external=True)
    Path("old/features.csv").unlink()
    with pytest.raises(InputError, match="cannot be ruled out"):
        evaluated("old/chain.medclf", "new")
    evaluated("old/chain.medclf", "new", external=True)
    assert "could not be checked" in Path("report/report.html").read_text()


def test_real_subjects_and_slices_are_found(data):
    metrics = evaluated(data / "table/parkinsons.data", label="status")
    assert metrics["protocol"]["patients"] == 32 and auc(metrics) < 0.85
    for path in (data / "image/covid-rois").glob("*/*/*.png"):
        Path("flat", path.parts[-3]).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, Path("flat", path.parts[-3], "_".join(path.parts[-2:])))
    assert evaluated(medclf.features("flat"))["protocol"]["patients"] == 34


def test_no_one_is_joined_in_real_tables(data):
    for path in sorted((data / "table").glob("*.arff")):
        assert "were found, so rows are taken as independent" in medclf.describe(path), path


@pytest.mark.parametrize("count", [1, 16])
def test_the_nearest_rows_are_those_that_sorting_finds(count):
    random = np.random.default_rng(0)
    points = random.integers(-20, 20, size=(10_000, 3)).astype(np.float32)
    groups = random.integers(4, size=len(points))
    rows, nearest = (part[:50] for part in nearest_outside(points, groups, count))
    distances = ((points[rows, None] - points) ** 2).sum(axis=2)
    distances[groups[rows, None] == groups] = np.inf
    assert (np.take_along_axis(distances, nearest, 1) == np.sort(distances)[:, :count]).all()
    assert all(len(set(row)) == count for row in nearest)
