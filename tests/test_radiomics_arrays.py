"""The array code of radiomics, against SciPy, scikit-image and invariants."""

from itertools import product

import numpy as np
import pytest
import pywt
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist, squareform
from skimage.measure import marching_cubes, mesh_surface_area
from test_radiomics_reference import features

from medclf.core.errors import InputError, UsageError
from medclf.texture.radiomics.features import TooSmall
from medclf.texture.radiomics.filters import responses
from medclf.texture.radiomics.resampling import Volume, tight
from medclf.texture.radiomics.settings import BORDERS, Settings

SPACING = (2.5, 0.7, 0.9)


def blob(rng, shape, sigma=1.5):
    field = ndimage.gaussian_filter(rng.normal(size=shape), sigma)
    return field > np.quantile(field, 0.6)


def scan_and_mask(seed, shape=(9, 14, 40)):
    rng = np.random.default_rng(seed)
    scan = ndimage.gaussian_filter(rng.normal(size=shape), 1) * 600
    return scan.astype(np.int16), blob(rng, shape)


def whole(shape):
    return tuple(slice(0, side) for side in shape)


def test_the_hull_is_that_of_qhull_on_random_masks():
    rng = np.random.default_rng(0)
    for turn in range(60):
        shape = (*rng.integers(1, 14, 2), rng.integers(3, 14))
        mask = blob(rng, shape) if turn % 2 else rng.random(shape) < rng.random()
        mask[0, 0, :2] = True
        found = features(np.zeros(shape, np.int16), mask, SPACING, families="morph")
        moves = np.vstack([np.eye(3), -np.eye(3)]) / 2
        hull = ConvexHull(((np.argwhere(mask)[:, None] + moves) * SPACING).reshape(-1, 3))
        volume = found["morph_volume"] / found["morph_vol_dens_conv_hull"]
        area = found["morph_area_mesh"] / found["morph_area_dens_conv_hull"]
        diameter = pdist(hull.points[hull.vertices]).max()
        assert (volume, area, found["morph_diam"]) == pytest.approx(
            (hull.volume, hull.area, diameter)
        )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning:skimage")
def test_the_mesh_is_that_of_scikit_image(seed):
    mask = blob(np.random.default_rng(seed), (20, 24, 28), 3)
    found = features(np.zeros(mask.shape, np.int16), mask, SPACING, families="morph")
    points, faces, *_ = marching_cubes(np.pad(mask, 1), 0.5, spacing=SPACING)
    volume = abs(np.linalg.det(points[faces]).sum()) / 6
    assert found["morph_volume"] == pytest.approx(volume, rel=2e-3)
    assert found["morph_area_mesh"] == pytest.approx(mesh_surface_area(points, faces), rel=3e-3)


@pytest.mark.parametrize("seed", range(6))
def test_zones_distances_dependence_and_runs_match_plain_counts(seed):
    scan, mask = scan_and_mask(seed, (7, 11, 9 + 8 * seed))
    found = features(scan, mask, bin_width=60 + 30 * seed, bin_start=-1000)
    levels = np.where(mask, (scan + 1000) // (60 + 30 * seed) + 1, 0)
    depth = ndimage.distance_transform_cdt(np.pad(mask, 1), "taxicab")[1:-1, 1:-1, 1:-1]
    cube = np.ones((3, 3, 3), int)

    def parts(structure):
        for level in np.unique(levels[mask]):
            labels, count = ndimage.label(levels == level, structure)
            yield from ((level, labels == k) for k in range(1, count + 1))

    level, size, distance = np.array([(g, z.sum(), depth[z].min()) for g, z in parts(cube)]).T
    assert found["szm_lzlge"] == pytest.approx(np.mean(size**2 / level**2))
    assert found["dzm_ldhge"] == pytest.approx(np.mean(distance**2 * level**2))
    alike = sum(
        ndimage.convolve((levels == g) * 1, cube, mode="constant") * (levels == g)
        for g in set(level)
    )
    assert found["ngl_hdhge"] == pytest.approx(np.mean((alike * levels)[mask] ** 2))
    emphases = []
    for move in (m for m in product((-1, 0, 1), repeat=3) if m > (0, 0, 0)):
        line = np.zeros_like(cube)
        line[tuple(1 + np.outer(move, (-1, 0, 1)))] = 1
        emphases.append(np.mean([(run.sum() / g) ** 2 for g, run in parts(line)]))
    assert found["rlm_lrlge"] == pytest.approx(np.mean(emphases))


def test_spatial_autocorrelation_is_the_sum_over_all_pairs():
    scan, mask = scan_and_mask(0, (5, 8, 9))
    found, centred = features(scan, mask, SPACING, families="moran"), scan[mask] - scan[mask].mean()
    weights = squareform(1 / pdist(np.argwhere(mask) * SPACING))
    scale = weights.sum() * (centred @ centred)
    gaps = (weights * np.subtract.outer(centred, centred) ** 2).sum()
    assert found["morph_moran_i"] == pytest.approx(
        len(centred) * centred @ weights @ centred / scale
    )
    assert found["morph_geary_c"] == pytest.approx((len(centred) - 1) * gaps / 2 / scale)


def test_the_features_do_not_depend_on_which_way_the_axes_run():
    scan, mask = scan_and_mask(1)
    given = {"families": "all", "filters": "log:1,haar:LLH:rot", "bins": 8}
    straight = features(scan, mask, SPACING, **given)
    turned = features(scan.T[::-1], mask.T[::-1], SPACING[::-1], **given)
    same = [name for name in straight if not name.startswith("log")]  # that is per square pixel
    assert [turned[name] for name in same] == pytest.approx([straight[n] for n in same], rel=5e-3)


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("side", [0.6, 1.7])
def test_resampling_is_scipys_and_any_part_is_that_of_the_whole(order, side):
    scan, mask = scan_and_mask(2)
    volume = Volume(scan, SPACING, (side,) * 3, cubic=order == 3)
    steps = side / np.array(SPACING)
    offset = (np.array(scan.shape) - 1 - steps * (np.array(volume.shape) - 1)) / 2

    def moved(voxels, order):
        return ndimage.affine_transform(
            voxels * 1.0, np.diag(steps), offset, tuple(volume.shape), order=order, mode="nearest"
        )

    everything, part = volume.part(whole(volume.shape)), np.s_[3:7, 0:4, 9:15]
    np.testing.assert_allclose(everything, moved(scan, order), atol=0.01)
    np.testing.assert_array_equal(volume.part(part), everything[part])
    mask[:2], mask[:, :, 30:] = False, False
    box, inside = volume.region(*tight(whole(mask.shape), mask))
    expected = moved(mask, 1) >= 0.5 - 1e-6
    assert (inside == expected[box]).all() and inside.sum() == expected.sum()


@pytest.mark.parametrize("border", BORDERS)
def test_filtering_a_part_gives_what_filtering_the_whole_scan_would(border):
    scan, names = scan_and_mask(3)[0], ["log:1.5", "log:6", "db2:LHH", "db2:HHH", "haar:LLH:2:rot"]
    volume = Volume(scan, SPACING, (1.0,) * 3, whole=True)
    everywhere = list(responses(volume, whole(volume.shape), names, border))
    for part in (np.s_[0:3, 6:10, 15:20], np.s_[9:12, 4:5, 30:36]):
        for found, all_of_it in zip(
            responses(volume, part, names, border), everywhere, strict=True
        ):
            np.testing.assert_array_equal(found, all_of_it[part])
    mode = {"mirror": "reflect", "zero": "constant", "periodic": "wrap"}.get(border, border)
    resampled = volume.part(whole(volume.shape))
    expected = ndimage.gaussian_laplace(resampled, 1.5, mode=mode)
    np.testing.assert_allclose(everywhere[0], expected, atol=1e-3 * np.ptp(expected))
    for axis in range(3):
        resampled = ndimage.convolve1d(resampled, [*pywt.Wavelet("db2").dec_hi, 0], axis, mode=mode)
    np.testing.assert_allclose(everywhere[3], resampled, atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 6, 7), (1, 1, 2), (5, 1, 1), (4, 4, 4)])
@pytest.mark.parametrize("spread", [0, 100])
@pytest.mark.parametrize("levels", [{}, {"bins": 32}, {"spacing": 0.5}])
def test_a_slice_a_line_and_a_flat_region_have_finite_values(shape, spread, levels):
    scan = np.random.default_rng(0).normal(0, spread, shape).astype(np.int16)
    found = features(
        scan, np.ones(shape), SPACING, families="all", filters="log,haar:HHH", **levels
    )
    assert np.isfinite(list(found.values())).all()
    assert spread or (found["stat_var"], found["cm_corr"], found["ivh_v90"]) == (0, 1, 1)


def test_a_region_without_two_voxels_that_touch_is_named():
    scan, mask = np.full((5, 5, 5), 40, np.int16), np.zeros((5, 5, 5), bool)
    mask[0, 0, 0] = mask[3, 3, 3] = True
    with pytest.raises(TooSmall, match=r"it has 2 voxel"):
        features(scan, mask)
    mask[3, 3, 2] = True
    with pytest.raises(TooSmall, match="smaller --spacing"):
        features(scan, mask, spacing=4)
    with pytest.raises(TooSmall, match="after --resegment"):
        features(scan, mask, resegment="100,200")
    with pytest.raises(InputError, match="larger --spacing"):
        features(scan, mask, spacing=0.001)


def test_a_level_of_ct_is_the_same_tissue_in_every_region():
    scan, mask = scan_and_mask(4)
    assert features(scan, mask)["ih_min"] == (scan[mask].min() + 1000) // 25 + 1
    assert features(scan, mask, unit="unknown")["ih_max"] == 32


@pytest.mark.parametrize(
    "given",
    [
        {"spacing": "fine"},
        {"spacing": 0},
        {"spacing": "nan"},
        {"spacing": "none", "interpolation": "cubic"},
        {"bins": 8, "bin_start": 0},
        {"border": "zero"},
        {"filters": "gabor"},
        {"filters": "log:0"},
        {"filters": "db2:LL"},
        {"filters": "log", "families": "morph"},
        {"bin_width": 5, "families": "morph,stat,ivh"},
        {"ivh_bins": 5, "families": "ih"},
        {"families": "shape"},
        {"perturb": True, "second_mask": "masks"},
    ],
)
def test_settings_that_make_no_sense_are_refused(given):
    with pytest.raises(UsageError, match=f"--{next(iter(given)).replace('_', '-')}"):
        Settings.of(given)
