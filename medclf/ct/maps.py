"""`predict` on whole scans: a label volume, an overlay, and the share of lung of each class."""

from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from medclf.core.classes import NORMAL_NAMES, REST
from medclf.core.errors import InputError, abridge
from medclf.core.events import note, warn
from medclf.core.options import Options, PathLike
from medclf.ct.tile_models import TileModel, feature_settings
from medclf.ct.tiles import SIZES, Tiling
from medclf.io import recipes
from medclf.io.batch import Run, each, run_batch
from medclf.io.cells import Source, source_path
from medclf.io.collections import is_table, walk
from medclf.io.images import IMAGE_SUFFIXES, is_dicom
from medclf.io.outputs import MANIFEST, FileOutput, FolderOutput
from medclf.io.results import Output
from medclf.io.scan_labels import pair_masks
from medclf.io.scan_sets import ScanSet, read_scan_set
from medclf.io.scan_tasks import failed_tasks, scan_task
from medclf.io.scans import shape_of_first
from medclf.io.tables import check_format, write_table
from medclf.study.models import Model

SAMPLED_FILES = 3
# The longer side from which an image is a scan, as a multiple of the model's tiles and in pixels.
SCAN_FROM = (2, 96)
LONE_SCAN_FROM = (4, 192)  # of a lone picture for a model of loose ROIs, which come in any size


def is_scan(model: Model, source: Source) -> bool:
    """Whether an input is whole scans for this model: images far larger than it learnt from."""
    from_scans = recipes.find_step(model.recipe, "rois") is not None
    if not (from_scans or feature_settings(model).get("roi_size")):
        return False
    path = source_path(source)
    if path is None or is_table(path) or not path.exists() or (path / MANIFEST).exists():
        return False
    paths = (Path(file) for *_, file in walk(path)) if path.is_dir() else [path.absolute()]
    try:
        images = (p for p in paths if p.name.lower().endswith(IMAGE_SUFFIXES) or is_dicom(p))
        slices, *sides = shape_of_first(list(islice(images, SAMPLED_FILES)))
    except InputError:  # reported when the input is read
        return from_scans
    times, least = SCAN_FROM if from_scans or slices > 1 else LONE_SCAN_FROM
    return max(sides) >= max(times * _tiling(model).size, least)


def _tiling(model: Model) -> Tiling:
    """How the model's tiles were cut; for loose ROIs only their size is known."""
    if step := recipes.find_step(model.recipe, "rois"):
        return Tiling.of(step["settings"])
    size = feature_settings(model)["roi_size"]
    return Tiling(size=min(max(size, SIZES[0]), SIZES[-1]))


def map_scans(model: Model, source: PathLike, output: PathLike | None, options: Options) -> Output:
    """Write the table of shares to `output` and the maps to a folder beside it.

    An `output` without an extension is one folder for both.
    """
    if len(model.pipelines) > 1:
        raise InputError(f"{model.path} has several labels, and a map shows one. Train on one.")
    source, output, tiling = Path(source), Path(output or "predictions.csv"), _tiling(model)
    classes = model.pipeline.classes_.tolist()
    settings = asdict(tiling) | {"model": recipes.file_hash(model.path)}
    inputs = [model.path, source, *options.files().values()]
    with ExitStack() as stack:
        table, place = None, output
        if output.suffix and not output.is_dir():
            check_format(output)
            table = stack.enter_context(FileOutput(output, force=options.force, inputs=inputs))
            place = output.with_name(f"{output.stem}-maps")
        folder = stack.enter_context(FolderOutput(place, force=options.force, inputs=inputs))
        scans = read_scan_set(source, options)
        note(f"Mapping {len(scans.sources):,} scan(s) with tiles of {tiling.size} pixels.")
        if not any(name.lower() in (*NORMAL_NAMES, REST) for name in classes):
            warn(
                "The model knows no normal lung, so healthy lung too is called "
                f"{abridge(classes)}. `medclf rois --classes 0=normal,...` cuts tiles of it."
            )
        run = Run(options, folder.work)
        shares = pl.DataFrame(
            _map_each(model, scans, settings, run, folder.staged), infer_schema_length=None
        )
        legend = pl.DataFrame({"value": range(1, len(classes) + 1), "label": classes})
        write_table(legend, folder.staged / "legend.csv")
        write_table(shares, table.staged if table else folder.staged / "predictions.csv")
        recipe = recipes.new_recipe(
            "predict", settings, options, source=source, digest=run.content, previous=model.recipe
        )
        note(f"The label volumes and overlays are in {folder.commit(recipe)}.")
        return Output(table.commit(recipe) if table else place)


def _map_each(
    model: Model, scans: ScanSet, settings: dict[str, Any], run: Run, folder: Path
) -> list[dict[str, Any]]:
    """Write each scan's files, and return its row of the table."""
    from medclf.ct.scan_mapping import map_scan  # not needed to tell a scan from patches

    masks = pair_masks(scans, run.options.mask) if run.options.mask else {}
    numbers = list(masks or range(len(scans.sources)))
    tasks = [scan_task(scans.sources[at], masks.get(at)) for at in numbers]
    work = each(partial(map_scan, TileModel(model, run)))
    tasks += failed_tasks(scans.failures)
    rows = []
    for number, result in run_batch(work, tasks, settings, run, title="Scans", in_place=True):
        facts, found = scans.rows.row(numbers[number], named=True), result.rows[0]
        names = [f"{facts['meta_scan']}_{ending}" for ending in found["endings"]]
        for name, data in zip(names, result.files, strict=True):
            (folder / name).write_bytes(data)
        shares = dict(zip(model.pipeline.classes_.tolist(), found["shares"], strict=True))
        if found["uneven"]:
            warn(
                f"{facts['id']}: the slices are unevenly spaced, so some may be missing. The label "
                "volume has one slice for each, at their mean distance."
            )
        note(
            f"{facts['id']}: {', '.join(f'{name} {share:.1%}' for name, share in shares.items())}."
        )
        rows.append(
            {name: facts[name] for name in ("id", "patient")}
            | {f"share_{name}": share for name, share in shares.items()}
            | {"lung_voxels": found["voxels"], "lung_ml": found["ml"], "map": names[0]}
        )
    return rows
