"""`predict` on whole scans: a label volume, an overlay, and the share of lung of each class."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import polars as pl

from medclf.core.classes import REST, healthy_class
from medclf.core.errors import InputError, UsageError, abridge
from medclf.core.events import note, warn
from medclf.core.options import Options, PathLike
from medclf.core.recipe import Input
from medclf.core.step import Run
from medclf.ct.recognition import scan_likeness
from medclf.ct.settings import SIZES, Mapping, Tiling
from medclf.ct.tile_models import TileModel
from medclf.io.batch import Facts, each, run_batch
from medclf.io.cells import Source, source_path
from medclf.io.outputs import FileOutput, FolderOutput
from medclf.io.recipes import new_record
from medclf.io.results import TableOutput
from medclf.io.scan_labels import pair_masks
from medclf.io.scan_sets import ScanSet, read_scan_set
from medclf.io.scan_tasks import failed_tasks, scan_task
from medclf.io.table_writing import check_format, write_table
from medclf.study.models import Model


class Maps:
    """Tiles in memory, the rest of the model's recipe, and the classes put back on the scan."""

    uses = ("mask", "pixel_unit")

    def takes(self, model: Model, source: Source, settings: Mapping) -> bool:
        """Whether the input is to be mapped. Where it could be either, the user must say."""
        size, sliced = model.recipe.traits.patch_size, _cut_with(model) is not None
        found = scan_likeness(source, size, sliced=sliced) if size else "sample"
        if settings.map and found == "sample":
            raise UsageError(
                "--map needs a model of grey tiles, and grey scans or slices that are several "
                "times as large. Leave it out."
            )
        if found == "either" and settings.map is None:
            raise UsageError(
                f"{source_path(source)} is far larger than the model's {size}-pixel samples. Give "
                "--map if it holds slices of chest CT, or --no-map to take each as one sample."
            )
        return found != "sample" and settings.map is not False

    def predict(
        self, model: Model, source: PathLike, output: Path, options: Options
    ) -> TableOutput:
        """Write the table of shares to `output` and the maps to a folder beside it.

        An `output` without an extension is one folder for both.
        """
        if len(model.pipelines) > 1:
            raise InputError(f"{model.path} has several labels, and a map shows one. Train on one.")
        source, tiling = Path(source), _tiling(model)
        classes = model.pipeline.classes_.tolist()
        settings = tiling.record() | {"model": model.digest}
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
            if healthy_class(classes) is None and REST not in classes:
                warn(
                    "The model knows no normal lung, so healthy lung too is called "
                    f"{abridge(classes)}. `medclf rois --classes 0=normal,...` cuts tiles of it."
                )
            run = Run(options, folder.work)
            shares = pl.DataFrame(
                _map_each(model, scans, tiling, run, folder.staged), infer_schema_length=None
            )
            legend = pl.DataFrame({"value": range(1, len(classes) + 1), "label": classes})
            write_table(legend, folder.staged / "legend.csv")
            write_table(shares, table.staged if table else folder.staged / "predictions.csv")
            record = new_record("predict", settings, options, Input(source, run.content))
            recipe = folder.commit(model.recipe.without_paths().then(record))
            note(f"The label volumes and overlays are in {place}.")
            return TableOutput(output, table.commit(recipe) if table else recipe, shares)


def _cut_with(model: Model) -> Tiling | None:
    return next((s for _, s in model.stages if isinstance(s, Tiling)), None)


def _tiling(model: Model) -> Tiling:
    """How the model's tiles were cut; for loose ROIs only their size is known."""
    size = min(max(model.recipe.traits.patch_size or 0, SIZES[0]), SIZES[-1])
    return _cut_with(model) or Tiling(size=size)


def _map_each(model: Model, scans: ScanSet, tiling: Tiling, run: Run, folder: Path) -> list[Facts]:
    """Write each scan's files, and return its row of the table."""
    from medclf.ct.scan_mapping import map_scan  # not needed to tell a scan from patches

    masks = pair_masks(scans, run.options.mask)
    numbers = list(masks or range(len(scans.sources)))
    tasks = [scan_task(scans.sources[at], run.options, masks.get(at)) for at in numbers]
    work = each(partial(map_scan, TileModel(model, run), tiling))
    tasks += failed_tasks(scans.failures)
    rows = []
    for number, result in run_batch(
        work, tasks, (tiling, model.digest), run, title="Scans", in_place=True
    ):
        facts, found = scans.rows.row(numbers[number], named=True), result.rows[0]
        names = [f"{facts['meta_scan']}_{ending}" for ending in found["endings"]]
        for name, data in zip(names, result.files, strict=True):
            (folder / name).write_bytes(data)
        shares = dict(zip(model.pipeline.classes_.tolist(), found["shares"], strict=True))
        if found["uneven"]:
            warn(
                f"{facts['id']}: the slices are unevenly spaced, so some may be missing. The label "
                "volume is empty between them, and lung_ml counts each for its mean distance."
            )
        if found["caution"]:
            warn(f"{facts['id']}: {found['caution']}. Do not rely on its map.")
        note(
            f"{facts['id']}: {', '.join(f'{name} {share:.1%}' for name, share in shares.items())}."
        )
        rows.append(
            {name: facts[name] for name in ("id", "patient")}
            | {f"share_{name}": share for name, share in shares.items()}
            | {"lung_voxels": found["voxels"], "lung_ml": found["ml"], "map": names[0]}
            | {"caution": found["caution"]}
        )
    return rows
