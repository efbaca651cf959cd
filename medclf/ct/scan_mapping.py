"""The work of `predict` on one scan: a class for each voxel of lung, and the files that show it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medclf.core.classes import healthy_class
from medclf.core.errors import InputError
from medclf.core.events import progress
from medclf.core.parallel import parallel_map
from medclf.core.verdicts import call
from medclf.core.window import Grey
from medclf.ct.figures import GREEN, Panel, colour_of, evenly, layers, sheet
from medclf.ct.lungs import find_lungs
from medclf.ct.mapping import pixel_probabilities
from medclf.ct.resampling import resize
from medclf.ct.settings import Tiling
from medclf.ct.shapes import Mask
from medclf.ct.tile_models import TileModel
from medclf.ct.tiles import prepare, prepared_shape
from medclf.io.batch import Result, Task
from medclf.io.images import encode_patch
from medclf.io.scan_tasks import naming, place_of, read_task, read_task_labels
from medclf.io.scans import Scan

OVERLAY_SLICES = 16
OVERLAY_SIDE = 448
# A scan gets a caution when more than this share of its tiles do. Up to a tenth do in a scan of the
# training kind, as a map's tiles straddle patterns and the lung's edge.
MOST_DOUBTED = 0.15


def map_scan(tiles: TileModel, tiling: Tiling, task: Task, key: object) -> Result:
    """`files` holds the label volume and the overlay, and `rows` one summary of the scan."""
    scan = read_task(task)
    grid, classes = scan.grid, tiles.model.pipeline.classes_.tolist()
    lungs = _lungs(task, scan, tiling)
    used = np.flatnonzero(lungs.any(axis=(1, 2))).tolist()
    labels = np.zeros(grid.shape, np.min_scalar_type(len(classes)))
    with naming(place_of(task)), progress("Mapping slices", len(used)) as advance:
        if not used:
            raise InputError("no lung was found in it. Give a chest CT, or the region with --mask.")
        work = partial(_map_slice, tiles, tiling, prepared_shape(tiling, grid.shape, grid.spacing))
        slices = [(Grey(scan.voxels[at], scan.unit), lungs[at]) for at in used]
        options = tiles.run.options
        planes = (
            parallel_map(work, slices, jobs=options.jobs, cluster=options.cluster)
            if tiles.in_memory
            else map(work, slices)
        )
        cautions = []
        for at, (plane, doubts) in zip(used, planes, strict=True):
            labels[at] = plane
            cautions += doubts
            advance(1)

    counts = np.sum(
        [np.bincount(labels[at].ravel(), minlength=len(classes) + 1)[1:] for at in used], axis=0
    )
    shares = counts / counts.sum()
    suffix, volume = _label_file(labels, scan)
    has_volume = grid.spacing and grid.placed and len(labels) > 1
    summary = {
        "endings": [f"labels{suffix}", "overlay.png"],
        "shares": shares.tolist(),
        "voxels": int(counts.sum()),
        "ml": round(counts.sum() * grid.voxel_ml, 1) if has_volume else None,
        "uneven": grid.uneven,
        "caution": _caution(cautions),
    }
    return Result(None, [summary], [volume, _overlay(scan, labels, used, classes, shares)])


def _caution(of_tiles: list[str]) -> str | None:
    """The share of tiles that have a caution, if that is large, and one of their reasons."""
    reasons = [reason for reason in of_tiles if reason]
    if len(reasons) <= MOST_DOUBTED * len(of_tiles):
        return None
    share, example = len(reasons) / len(of_tiles), reasons[len(reasons) // 2]
    return f"{share:.0%} of the tiles are unlike those of training, as: {example}"


def _lungs(task: Task, scan: Scan, tiling: Tiling) -> Mask:
    """The region to map: the user's mask, else the lungs as they were found in training."""
    if "masks" not in task.extra:
        return find_lungs(Grey(scan.voxels, scan.unit), scan.grid.spacing, tiling.lungs)
    lungs = np.zeros(scan.grid.shape, bool)
    for at, plane in read_task_labels(task, scan.grid)[0].items():
        lungs[at] = plane > 0
    return lungs


def _map_slice(
    tiles: TileModel, tiling: Tiling, shape: tuple[int, int], given: tuple[Grey, Mask]
) -> tuple[NDArray[Any], list[str]]:
    """One more than the index of each lung pixel's class, or 0; and the caution of each tile."""
    (pixels, unit), lung = prepare(tiling, given[0], shape), given[1]
    # Each of the scan's own lung pixels is read at the nearest pixel of the resampled slice.
    rows, columns = (
        (2 * index + 1) * new // (2 * old)
        for index, new, old in zip(np.nonzero(lung), shape, lung.shape, strict=True)
    )
    region = np.array(resize(lung, shape, "nearest"))
    region[rows, columns] = True
    cautions: list[str] = []

    def classify(cut: NDArray[Any]) -> NDArray[Any]:
        found = tiles(cut, unit)
        cautions.extend(found.cautions)
        return found.probabilities

    probabilities = pixel_probabilities(pixels, region, tiling.size, classify)
    pipeline = tiles.model.pipeline
    kind = np.min_scalar_type(len(pipeline.classes_))
    resampled, labels = np.zeros(shape, kind), np.zeros(lung.shape, kind)
    resampled[region] = 1 + call(probabilities, pipeline.threshold_, pipeline.healthy_)
    labels[lung] = resampled[rows, columns]
    return labels, cautions


def _label_file(labels: NDArray[Any], scan: Scan) -> tuple[str, bytes]:
    """NIfTI in the scan's own voxel order; a picture, which has no grid, gets a picture."""
    grid, places = scan.grid.evenly()
    affine = grid.affine
    if affine is None and len(labels) == 1:
        return encode_patch(labels[0])
    from medclf.io.nifti import nifti_bytes

    affine = np.diag([-1.0, -1, 1, 1]) if affine is None else affine
    voxels = np.zeros(grid.extent, labels.dtype, order="F")
    voxels[:, :, places] = scan.grid.from_axial(labels)
    return ".nii.gz", nifti_bytes(voxels, affine)


def _overlay(
    scan: Scan, labels: NDArray[Any], used: list[int], classes: list[str], shares: NDArray[Any]
) -> bytes:
    # Normal lung is green, wherever its name falls among the classes.
    colours = np.arange(len(classes) + 1)
    if (healthy := healthy_class(classes)) is not None:
        value = classes.index(healthy) + 1
        colours[colours == GREEN], colours[value] = value, GREEN
    panels = []
    for at in evenly(used, OVERLAY_SLICES):
        grey = Grey(scan.voxels[at], scan.unit)
        levels, regions = layers(grey, [colours[labels[at]]], scan.grid.aspect, OVERLAY_SIDE)
        panels.append(Panel(levels, np.zeros_like(regions), regions, f"slice {at}"))
    legend = [
        (f"{name} {share:.1%}", colour_of(colour))
        for name, share, colour in zip(classes, shares, colours[1:].tolist(), strict=True)
    ]
    return sheet(panels, legend)
