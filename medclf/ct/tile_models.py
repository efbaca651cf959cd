"""A trained model as a classifier of tiles that are held in memory."""

import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from medclf.core.errors import InputError, abridge
from medclf.core.events import display
from medclf.core.media import IMAGES
from medclf.core.options import Options
from medclf.core.recipe import Stage
from medclf.core.step import Run, Samples
from medclf.core.verdicts import Verdicts
from medclf.core.window import Unit
from medclf.io.images import encode_patch
from medclf.study.inputs import measured
from medclf.study.models import Model


@dataclass(frozen=True)
class TileModel:
    """Gives tiles the probabilities and cautions that they would get as files."""

    model: Model
    run: Run

    @cached_property
    def _stage(self) -> Stage:
        return next(stage for stage in self.model.stages if stage.entry.reads == IMAGES)

    @property
    def in_memory(self) -> bool:
        """Whether the step measures arrays, one core a call. Others read files, on all cores."""
        return hasattr(self._stage.entry.load(), "measure_patches")

    def __call__(self, tiles: NDArray[Any], unit: Unit) -> Verdicts:
        X = self._of_arrays(tiles, unit) if self.in_memory else None
        if X is not None:
            return self.model.pipeline.judge(X)
        quiet = display.set(None)  # the scan's own progress bar is showing
        try:
            with tempfile.TemporaryDirectory(dir=self.run.scratch("tiles")) as folder:
                return self.model.pipeline.judge(self._of_files(tiles, Path(folder)))
        finally:
            display.reset(quiet)

    def _of_files(self, tiles: NDArray[Any], folder: Path) -> NDArray[Any]:
        paths = []
        for number, (suffix, data) in enumerate(map(encode_patch, tiles)):
            paths.append(str(folder / f"{number}{suffix}"))
            Path(paths[-1]).write_bytes(data)
        if self.model.plan.entry.opens_with:
            return np.array(paths)
        files, given = Samples(pl.DataFrame({"id": paths, "path": paths})), self.run.options
        options = Options(weights=given.weights, jobs=given.jobs, device=given.device)
        return measured(self.model, [self._stage], files, Run(options, folder)).X

    def _of_arrays(self, tiles: NDArray[Any], unit: Unit) -> NDArray[np.float64]:
        values, names = self._stage.entry.load().measure_patches(tiles, unit, self._stage.settings)
        place = {name: at for at, name in enumerate(names)}
        if others := [column.name for column in self.model.columns if column.name not in place]:
            raise InputError(
                f"does not give {abridge(others)}, which {self.model.path} needs. Train a model on "
                "the image features alone."
            )
        return values[:, [place[column.name] for column in self.model.columns]]
