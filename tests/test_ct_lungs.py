import numpy as np
import pytest
from scipy import ndimage
from skimage import exposure, morphology

from medclf.core.window import Grey, apply_window
from medclf.ct.lungs import find_lungs, study_lungs, whole_lungs
from medclf.ct.mapping import pixel_probabilities
from medclf.ct.phantom import chest_phantom
from medclf.ct.resampling import resize
from medclf.ct.settings import Tiling
from medclf.ct.shapes import hull
from medclf.ct.tiles import equalised, pure_tiles
from medclf.io.images import read_grey, read_mask
from medclf.io.scans import find_scans, read_scan


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def lungs_of(folder):
    (source,), _ = find_scans(folder, sorted(folder.iterdir()))
    scan = read_scan(source)
    return scan.voxels, whole_lungs(scan.voxels, scan.grid.spacing)


@pytest.mark.parametrize("seed", [20, 21, 22])
def test_the_default_keeps_lesions_and_drops_all_other_air(seed):
    phantom = chest_phantom(seed, slices=3)
    lungs = whole_lungs(phantom.voxels, phantom.spacing)
    assert dice(lungs, phantom.lungs) > 0.98
    assert all(lungs[phantom.labels == label].mean() > 0.9 for label in (1, 2, 3))
    away = ~ndimage.binary_dilation(phantom.lungs, np.ones((1, 5, 5)))
    assert not lungs[away & (phantom.voxels < -500)].any()


def test_the_studys_threshold_loses_ground_glass_and_consolidation():
    phantom = chest_phantom(0, slices=3)
    lungs = study_lungs(phantom.voxels, phantom.spacing)
    kept = [lungs[phantom.labels == label].mean() for label in range(4)]
    assert kept[1] < 0.1 and kept[2] < 0.1 and kept[3] > 0.9


@pytest.mark.parametrize("turns", [0, 1])
def test_lungs_in_a_cropped_8_bit_picture(turns):
    phantom = chest_phantom(5, slices=1)
    voxels, truth = (np.rot90(v[:, 64:192, 32:224], turns, (1, 2)) for v in phantom[:2])
    picture = Grey(apply_window(voxels, (-600, 1500)), "8-bit")
    assert dice(find_lungs(picture, None, "whole"), truth) > 0.95


def test_the_diaphragm_and_bowel_gas_are_not_lung():
    phantom = chest_phantom(3, slices=1)
    chest = np.where(phantom.lungs[0], -850, phantom.voxels[0])
    distance = np.hypot(*np.ogrid[-128:128, -66:190])
    belly = np.where(phantom.lungs[0], 40, chest)
    bowel = np.where(distance < 10, -700, belly)
    lungs = whole_lungs(
        np.array([bowel, belly, np.where(distance < 20, 40, chest), chest]),
        (10, *phantom.spacing[1:]),
    )
    assert (
        not lungs[:2].any() and not lungs[2][distance < 17].any() and lungs[3][distance < 20].all()
    )


@pytest.mark.parametrize("method", ["whole", "study"])
def test_any_picture_has_a_mask(method):
    rng = np.random.default_rng(0)
    for _ in range(25):
        shape = (rng.integers(1, 3), *rng.integers(1, 90, 2))
        field = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0, 5))
        voxels = field / np.abs(field).max() * rng.choice([0, 3000]) + rng.uniform(-1000, 100)
        for grey in (Grey(voxels, "HU"), Grey(apply_window(voxels), "8-bit")):
            assert find_lungs(grey, None, method).shape == shape


def test_lung_area_of_the_lungmask_slice(data):
    _, lungs = lungs_of(data / "image/ct-slices/lungmask-test")
    np.testing.assert_allclose(lungs.sum(axis=(1, 2)), 50_644, rtol=0.05)


def test_a_real_scan_has_lung_in_every_slice_but_no_trachea_or_table(data):
    voxels, lungs = lungs_of(data / "image/ct-slices/nsclc-radiogenomics-R01-001")
    assert lungs.any(axis=(1, 2)).all() and not lungs[:, 400:].any() and not lungs[:, :115].any()
    for trachea in ((11, 232, 246), (12, 226, 243), (13, 218, 243), (14, 210, 246)):
        assert voxels[trachea] < -900 and not lungs[trachea]


def test_real_ground_glass_and_consolidation_are_kept(data):
    folder = data / "image/ct-patches/covid19-medseg"
    kept, marked = np.zeros(3), np.zeros(3)
    for path in sorted((folder / "Imgs").iterdir()):
        labels = read_mask(folder / "GT" / f"{path.stem}.png")
        lung = find_lungs(Grey(read_grey(path).pixels[None], "8-bit"), None, "whole")[0]
        kept += np.bincount(labels[lung], minlength=3)
        marked += np.bincount(labels.ravel(), minlength=3)
    assert kept[1] / marked[1] > 0.97 and kept[2] / marked[2] > 0.8


def test_hull_agrees_with_scikit_image():
    rng = np.random.default_rng(0)
    for _ in range(10):
        mask = rng.random((30, 40)) < 0.01
        tight = morphology.convex_hull_image(mask, offset_coordinates=False)
        assert (hull(mask) >= tight).all() and (
            hull(mask) <= morphology.convex_hull_image(mask)
        ).all()


def test_pure_tiles_against_counting():
    rng = np.random.default_rng(0)
    for _ in range(30):
        regions = resize(rng.integers(0, 3, (3, 3)), rng.integers(5, 60, 2), "nearest")
        size, stride, purity = rng.integers(8, 20), rng.integers(1, 25), rng.uniform(0.55, 1)
        expected = [
            (top, left, region)
            for top in range(0, len(regions) - size + 1, stride)
            for left in range(0, regions.shape[1] - size + 1, stride)
            for region in (1, 2)
            if (regions[top : top + size, left : left + size] == region).mean() >= purity
        ]
        tiles = pure_tiles(regions, Tiling(size=size, stride=stride, purity=purity))
        assert list(zip(*tiles.corners.T, tiles.regions, strict=True)) == expected


def test_equalisation_agrees_with_scikit_image():
    levels = apply_window(chest_phantom(0, slices=1).voxels[0])
    np.testing.assert_allclose(equalised(levels), 255 * exposure.equalize_hist(levels), atol=0.501)


def test_resampling_keeps_values_and_places():
    ramp = np.tile(np.arange(-500, 500, 10, dtype=np.int16), (20, 1))
    half = resize(ramp, (10, 50), "cubic")
    assert half.dtype == np.int16
    np.testing.assert_array_equal(half[3, 2:-2], np.arange(-495, 500, 20)[2:-2])


@pytest.mark.parametrize("size", [8, 15, 32])
def test_a_map_follows_the_pattern_and_never_sees_the_chest_wall(size):
    lung = np.hypot(*np.ogrid[-60:70, -55:90]) < 58
    right = np.indices(lung.shape)[1] >= 55
    pixels = np.where(lung, right, 1000)

    def classify(tiles):
        assert tiles.shape[1:] == (size, size) and tiles.max() <= 1
        share = tiles.mean(axis=(1, 2))
        return np.c_[1 - share, share]

    probabilities = pixel_probabilities(pixels, lung, size, classify)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (probabilities.argmax(axis=1) == right[lung]).mean() > 0.98
