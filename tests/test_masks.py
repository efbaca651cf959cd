"""Masks in each format and place: as regions, and through `features` and `rois`."""

import nibabel
import nrrd
import numpy as np
import polars as pl
import pytest
from PIL import Image
from pydicom import dcmread, uid
from samples import clinic, damage, roi, saved
from skimage.measure import points_in_poly
from volumes import (
    LABELS,
    NAMES,
    SPACING,
    VOLUME,
    outline,
    segmentation,
    series,
    structure_set,
    volume,
)

import medclf
from medclf.core.errors import InputError
from medclf.core.options import Options
from medclf.io import dicom, dicom_masks, volumes
from medclf.io.image_sets import open_images
from medclf.io.masks import WHOLE, label_planes, read_regions
from medclf.io.scan_tasks import read_masked
from medclf.io.scans import read_scan
from medclf.io.tables import read_table

MEANS = [VOLUME[number == LABELS].mean() for number in NAMES]
WRITERS = {
    "m.nii.gz": lambda path: volume(path, LABELS),
    "m.nrrd": lambda path: volume(path, LABELS.astype(np.int32)),
    "m.mha": lambda path: volume(path, LABELS.astype(np.float32)),
    "cropped.nii": lambda path: volume(path, LABELS[1:5, 2:, 3:], (1, 2, 3)),
    "larger.nrrd": lambda path: volume(path, np.pad(LABELS, 2), (-2, -2, -2)),
    "binary.dcm": segmentation,
    "fractional.dcm": lambda path: segmentation(path, kind="FRACTIONAL"),
    "labelmap.seg": lambda path: segmentation(path, kind="LABELMAP"),
    "RS": structure_set,
}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def regions_of(scan, mask, wanted=()):
    (task,) = open_images(scan, Options(mask=mask), volumes=True).tasks
    return read_masked(task, wanted)


def painted(regions, grid):
    planes = label_planes(regions, grid)
    return np.array([planes.get(at, np.zeros(grid.shape[1:])) for at in range(grid.shape[0])])


def table(source, sets="ibsi", **options):
    return medclf.features(source, sets=sets, jobs=1, **options).table


@pytest.mark.parametrize("name", WRITERS)
def test_every_mask_gives_the_same_regions_on_any_scan(tmp_path, name, monkeypatch):
    monkeypatch.setattr(volumes, "SLAB_VOXELS", 500)
    mask = WRITERS[name](tmp_path / name)
    turned = nibabel.load(volume(tmp_path / "a.nii")).as_reoriented([[2, -1], [0, 1], [1, -1]])
    nibabel.save(turned, tmp_path / "turned.nii")
    for source in (series(tmp_path / "ct"), tmp_path / "a.nii", tmp_path / "turned.nii"):
        scan, regions = regions_of(source, mask)
        assert np.array_equal(painted(regions, scan.grid), LABELS)
        assert [scan.voxels[r.box][r.mask].mean() for r in regions] == MEANS
    assert [r.name for r in regions] in (["1", "2"], [*NAMES.values()])
    scan, regions = regions_of(series(tmp_path / "gap", without=(2,)), mask)
    assert np.array_equal(painted(regions, scan.grid), np.delete(LABELS, 2, 0))


def test_regions_are_picked_by_name_or_number(tmp_path):
    scan, mask = series(tmp_path / "ct"), segmentation(tmp_path / "m.dcm")
    for wanted in (["lymph NODE"], ["2"]):
        assert [region.number for region in regions_of(scan, mask, wanted)[1]] == [2]
    with pytest.raises(InputError, match=r"no region liver\. It has: Tumour, Lymph node"):
        regions_of(scan, mask, ["liver"])


def test_slicer_segments_keep_their_names_and_may_overlap(tmp_path):
    header = {
        "space": "left-posterior-superior", "kinds": ["list", "domain", "domain", "domain"],
        "space directions": [[np.nan] * 3, *np.diag(SPACING[::-1])], "space origin": [0, 0, 0],
    }  # fmt: skip
    for at, (name, layer, value) in enumerate([("a", 0, 1), ("b", 0, 2), ("both", 1, 1)]):
        own = {"Name": name, "Layer": layer, "LabelValue": value}
        header |= {f"Segment{at}_{key}": str(cell) for key, cell in own.items()}
    nrrd.write("m.seg.nrrd", np.stack([LABELS.T, LABELS.T > 0]), header)
    _, regions = regions_of(volume(tmp_path / "a.nii"), tmp_path / "m.seg.nrrd")
    assert [(r.number, r.name, r.mask.sum()) for r in regions] == [
        (1, "a", 104), (2, "b", 48), (3, "both", 152),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda p: volume(p / "m.nii", LABELS[1:], (1, 0.5, 0)), "another grid.*Mask: .*Image: "),
        (lambda p: volume(p / "m.nii", LABELS[::2], spacing=(5, 0.7, 0.8)), "another grid"),
        (lambda p: volume(p / "m.nii", LABELS[1:], (3, 0, 0)), "region 2 reaches beyond"),
        (lambda p: structure_set(p / "m.dcm", shift=0.5), "other slices"),
        (lambda p: structure_set(p / "m.dcm", further=[outline(9, 1, 5, 1, 5)]), "Körper reaches"),
        (lambda p: segmentation(p / "m.dcm", NumberOfFrames=10**6), "over the limit"),
        (lambda p: segmentation(p / "m.dcm", Rows=60_000, Columns=60_000), "over the limit"),
        (lambda p: volume(p / "m.nii", np.abs(VOLUME)), "hard edges"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(tmp_path, write, message):
    with pytest.raises(InputError, match=message):
        regions_of(series(tmp_path / "ct"), write(tmp_path))


def test_a_deflated_mask_is_read_within_a_limit(tmp_path, monkeypatch):
    dataset, scan = dcmread(segmentation(tmp_path / "m.dcm")), volume(tmp_path / "a.nii")
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as("m.dcm")
    found, regions = regions_of(scan, tmp_path / "m.dcm")
    assert np.array_equal(painted(regions, found.grid), LABELS)
    monkeypatch.setattr(dicom, "MAX_INFLATED_BYTES", 500)
    with pytest.raises(InputError, match="over the limit"):
        regions_of(scan, tmp_path / "m.dcm")


def test_pyradiomics_bookkeeping_never_predicts(tmp_path):
    frame = clinic().select("label", "marker", Mask="sex", diagnostics_done="noise")
    frame = frame.with_columns(pl.col("marker").abs().alias("diagnostics_Mask-original_VoxelNum"))
    found = read_table(saved(frame, tmp_path / "a.csv"), Options())
    assert [column.name for column in found.columns] == ["marker", "diagnostics_done"]


def test_outlines_are_filled_as_scikit_image_fills_them():
    rng, centres = np.random.default_rng(0), np.argwhere(np.ones((20, 30)))
    for _ in range(50):
        polygon = rng.uniform(-5, 35, (rng.integers(3, 12), 2))
        (x, y), inside = dicom_masks.filled([polygon], [20, 30])
        found = np.zeros((20, 30), bool)
        found[x : x + inside.shape[0], y : y + inside.shape[1]] = inside
        assert np.array_equal(found.ravel(), points_in_poly(centres, polygon))


@pytest.mark.parametrize("name", ["m.nrrd", "binary.dcm", "labelmap.seg", "RS"])
def test_a_damaged_mask_is_bad_or_reads_whole(tmp_path, name, capfd):
    rng, grid = np.random.default_rng(0), read_scan(volume(tmp_path / "a.nii")).grid
    path = WRITERS[name](tmp_path / name)
    data = path.read_bytes()
    cuts = (data[:length] for length in range(0, len(data), 29))
    for damaged in (*cuts, *(damage(data, rng) for _ in range(60))):
        path.write_bytes(damaged)
        try:
            regions = read_regions([(WHOLE, path)], grid, "the scan")
        except InputError as error:
            assert name in str(error)
            continue
        assert all(VOLUME[region.box].shape == region.mask.shape for region in regions)
        if data.startswith(damaged):
            assert np.array_equal(painted(regions, grid), LABELS)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("scan", "mask", "answers"),
    [
        ("dcmqi/ct-3slice", "dcmqi/liver.dcm", "dcmqi/liver_seg.nrrd"),
        ("dcmqi/ct-3slice", "dcmqi/partial_overlaps.dcm", "dcmqi/partial_overlaps-?.nrrd"),
        ("dcmqi/23x38x3/image", "dcmqi/23x38x3/seg", "dcmqi/23x38x3/nrrd/*"),
        ("dcmqi/24x38x3/multiframe", "dcmqi/24x38x3/seg", "dcmqi/24x38x3/nrrd/*"),
        ("dcmqi/24x38x3/image", "dcmqi/sparse-labelmap-noppv.dcm", "dcmqi/*noppv_seg.nrrd"),
        ("dcmqi/24x38x3/image", "dcmqi/sparse-labelmap-ppv5.dcm", "dcmqi/*ppv5_seg.nrrd"),
        ("STS_019/image", "STS_019/mask", "STS_019/CT_mask.nii.gz"),
        ("../ct-slices/ibsi-lung-ct/dicom",) * 2 + ("../ct-slices/ibsi-lung-ct/nifti/mask/*",),
    ],
)
def test_real_dicom_masks_are_their_published_voxels(data, scan, mask, answers):
    folder = data / "image/segmentations"
    found, regions = regions_of(folder / scan, folder / mask)
    only = ["1"] if "ppv5" in mask else []  # this answer fills the slice left out with padding
    files = folder.glob(answers)
    right = [r for file in files for r in read_regions([(WHOLE, file)], found.grid, "", only)]
    ours, theirs = ({(str(r.box), r.mask.tobytes()) for r in own} for own in (regions, right))
    assert ours == theirs


def test_dicom_masks_find_their_series_wherever_they_lie(tmp_path):
    for patient, voxels in (("P1", VOLUME), ("P2", VOLUME + 9)):
        series(tmp_path / f"in/{patient}/study/1", patient, voxels)
    segmentation(tmp_path / "in/other/b.dcm", "P1")
    structure_set(tmp_path / "in/other/a.dcm", "P2")
    frame = table("in", mask="in")
    assert frame["label"].to_list() == [*NAMES.values()] * 2
    assert frame["ibsi_stat_mean"].to_list() == pytest.approx([*MEANS, *np.add(MEANS, 9)])
    assert len(table("in")) == 12  # the slices, and neither mask
    (tmp_path / "in/other/a.dcm").write_bytes((tmp_path / "in/other/a.dcm").read_bytes()[:-9])
    with pytest.raises(InputError, match=r"a\.dcm: not a readable"):
        table("in", mask="in")
    assert len(table("in", mask="in", skip_bad=True)) == 2


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{c}/{c} ({n}).png", "{c}/{c} ({n})_mask.png"),
        ("{c}/images/{n}.png", "{c}/masks/{n}.png"),
        ("images/{c}/{n}.png", "GT/{c}/{n}.png"),
        ("imagesTr/{c}/a{n}_0000.png", "labelsTr/{c}/a{n}.png"),
    ],
)
def test_masks_among_the_images_are_no_samples_and_can_be_used(tmp_path, image, mask):
    root, inside = tmp_path / "Dataset_with_GT", np.zeros((16, 16), bool)
    inside[2:9, 3:12], means = True, []
    for number, label in enumerate(["benign", "benign", "malignant"]):
        path = roi(root / image.format(c=label, n=number), seed=number)
        means.append(np.array(Image.open(path))[inside].mean())
        (root / mask.format(c=label, n=number)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(inside).save(root / mask.format(c=label, n=number))
    frame = table(root, "classic")
    assert frame["label"].to_list() == ["benign", "benign", "malignant"] and "patient" not in frame
    assert table(root, "classic", mask=root)["mean"].to_list() == pytest.approx(means)
    assert len(table(tmp_path, "classic", output=tmp_path / "f.csv")) == 3


def test_further_masks_of_an_image_join_its_region(tmp_path):
    pixels, left = np.array(Image.open(roi("in/a.png"))), np.indices((16, 16))[1] < 6
    Image.fromarray(left).save("in/a_mask.png")
    Image.fromarray(left[:, ::-1]).save("in/a_mask_1.png")
    mean = pixels[left | left[:, ::-1]].mean()
    assert table("in", "classic", mask="in")["mean"].to_list() == pytest.approx([mean])


def test_a_class_that_is_named_like_a_mask_stays():
    for label in ("band", "seg", "label_1"):
        roi(f"in/{label}/1.png")
    assert len(table("in", "classic")) == 3


@pytest.mark.parametrize("header", ["Image,Mask", "path,Mask", "image_path,segmentation"])
def test_a_batch_list_pairs_images_and_masks(tmp_path, header):
    volume(tmp_path / "in/p0/image.nrrd"), volume(tmp_path / "in/p0/x.nii", (LABELS == 1) * LABELS)
    series(tmp_path / "in/p1", voxels=VOLUME + 9), volume(tmp_path / "in/y.mhd", LABELS // 2)
    lines = [f"ID,{header},outcome", "a,p0\\image.nrrd,p0\\x.nii,ill", "b,p1,y.mhd,well"]
    (tmp_path / "in/list.csv").write_text("\n".join(lines))
    frame = table("in/list.csv", label="outcome")
    assert frame.select("id", "label").rows() == [("a", "ill"), ("b", "well")]
    assert frame["ibsi_stat_mean"].to_list() == pytest.approx([MEANS[0], MEANS[1] + 9])
    assert not any("x.nii" in str(cell) for cell in frame.row(0))
    with pytest.raises(InputError, match="Leave out mask="):
        table("in/list.csv", mask="in")


def test_the_label_of_a_pyradiomics_list_picks_a_region_of_one_patient(tmp_path):
    volume(tmp_path / "a.nii"), volume(tmp_path / "m.nii", LABELS)
    (tmp_path / "list.csv").write_text("ID,Image,Mask,Label\nx,a.nii,m.nii,2\ny,a.nii,m.nii,1\n")
    frame = table("list.csv")
    assert frame["ibsi_stat_mean"].to_list() == pytest.approx(MEANS[::-1])
    assert frame["patient"].n_unique() == 1


def test_rois_names_classes_after_structures_and_keeps_0_to_labelled_slices(tmp_path):
    scan, mask = series(tmp_path / "ct"), structure_set(tmp_path / "RS.dcm")

    def cut(**options):
        options |= {"size": 8, "stride": 1, "purity": 0.3, "lungs": "none", "jobs": 1}
        return pl.read_csv(medclf.rois(scan, mask=mask, **options).path / "index.csv")

    assert set(cut()["label"]) == set(NAMES.values())
    assert set(cut(classes="0=normal,1=a")["meta_slice"]) == {1, 2, 3, 4}
    assert set(cut(classes="0=normal,1=a", all_slices=True)["meta_slice"]) == set(range(6))
