import pytest
from samples import roi

from medclf.core.errors import InputError
from medclf.core.media import IMAGES
from medclf.core.options import Options
from medclf.io.collections import read_collection


@pytest.fixture
def read(tmp_path):
    def read(*names, labels=None, **options):
        for name in names:
            roi(tmp_path / "in" / name)
        if labels:
            options["labels"] = tmp_path / "labels.csv"
            options["labels"].write_text(labels)
        return read_collection(tmp_path / "in", IMAGES, Options.of(options)).rows.drop("path")

    return read


@pytest.mark.parametrize(
    ("names", "facts"),
    [
        (["x.png"], {}),
        (["ill/x.png"], {"label": "ill"}),
        (["ill/anna/visit/x.png"], {"patient": "anna", "label": "ill"}),
        (["Test/ill/x.png", "val/ill/y.png"], {"label": "ill", "split": "test"}),
        (["ill/train/anna/x.png"], {"patient": "anna", "label": "ill", "split": "train"}),
        (["Patient 3/x.png"], {"patient": "Patient 3"}),
        (["case1/ill/x.png"], {"patient": "case1", "label": "ill"}),
        (["ill/ct-SUBJ_012-a.png"], {"patient": "patient012", "label": "ill"}),
        (["ill/staircase2.png"], {"label": "ill"}),
    ],
)
def test_layouts(read, names, facts):
    row = read(*names).drop("meta_patient_from", strict=False).row(0, named=True)
    assert row == {"id": names[0].removesuffix(".png"), **facts}


def test_layout_and_pattern_can_be_given(read):
    assert read("anna/x.png", layout="patient/file").rows() == [("anna/x", "anna", "option")]
    assert read(patient_pattern="^(..)")["patient"].to_list() == ["an"]


def test_clutter_is_ignored_and_odd_names_are_read(read, tmp_path):
    read("ill/a.PNG", "ill/é b.png", "ill/a_superpixels.png", "ill/._a.png", "__MACOSX/ill/a.png")
    for name in (".DS_Store", "Thumbs.db", "README", "ill/notes.txt"):
        (tmp_path / "in" / name).write_text("x")
    (tmp_path / "in/ill/loop").symlink_to(tmp_path / "in")
    assert read()["id"].to_list() == ["ill/a", "ill/é b"]


def test_one_stem_in_two_formats_keeps_both(read):
    assert read("a.png", "a.bmp")["id"].to_list() == ["a.bmp", "a.png"]


def test_labels_are_joined_on_the_stem_and_counted(read, caplog):
    labels = "lesion_id,image,dx,age\nL1,a.png,mel,50\nL1,b.png,nv,50\nL2,gone.png,nv,60\n"
    rows = read("a.png", "b.png", "c.png", labels=labels, label="dx")
    assert rows.rows() == [
        ("a", "L1", "mel", 50, "labels"),
        ("b", "L1", "nv", 50, "labels"),
        ("c", "c", None, None, "name"),
    ]
    assert "1 row(s) name no file (gone)" in caplog.text
    assert "1 file(s) have no row (c)" in caplog.text


def test_one_hot_labels(read):
    labels = "image_id,melanoma,keratosis\na,1.0,0.0\nb,0.0,0.0\nc,0.0,1.0\n"
    rows = read("a.png", "b.png", "c.png", labels=labels)
    assert rows.rows() == [("a", "melanoma"), ("b", "other"), ("c", "keratosis")]


def test_labels_for_patient_folders(read):
    rows = read("ann/1.png", "ann/2.png", "bo/1.png", labels="who,class\nann,ill\nbo,well\n")
    assert rows.select("patient", "label").rows() == [
        ("ann", "ill"),
        ("ann", "ill"),
        ("bo", "well"),
    ]


def test_contradicting_labels_are_refused(read):
    with pytest.raises(InputError, match="disagree on a"):
        read("a.png", "b.png", labels="file,class\na,x\na,y\nb,x\n")


def test_a_table_lists_files_from_its_own_folder(tmp_path):
    path = roi(tmp_path / "pictures/a.png")
    (tmp_path / "list.csv").write_text("path,label,age\npictures\\a.png,ill,40\n")
    rows = read_collection(tmp_path / "list.csv", IMAGES, Options()).rows
    assert rows.select("label", "path", "meta_age").rows() == [("ill", str(path), 40)]
