"""A trained model as a classifier of tiles that are held in memory."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from medclf.core.errors import InputError, abridge
from medclf.core.events import display
from medclf.core.window import Unit
from medclf.io import recipes
from medclf.io.batch import Run
from medclf.io.collections import Collection
from medclf.io.images import encode_patch
from medclf.jobs.feature_sets import FEATURE_SETS, kind_of
from medclf.study.models import Model


def feature_settings(model: Model) -> dict[str, Any]:
    """How the model's features were measured; empty for a network that reads pictures."""
    step = recipes.find_step(model.recipe, "features")
    return step["settings"] if step else {}


@dataclass(frozen=True)
class TileModel:
    """Gives the (tiles, classes) probabilities that the tiles would get as files."""

    model: Model
    run: Run

    @property
    def measures_texture(self) -> bool:
        """Texture is measured on arrays, one core a call. Networks read files, on all cores."""
        sets = feature_settings(self.model).get("sets")
        return sets is not None and kind_of(sets) is FEATURE_SETS["classic"]

    def __call__(self, tiles: NDArray[Any], unit: Unit) -> NDArray[np.float64]:
        if self.measures_texture:
            from medclf.texture.sets import Settings, columns, measure

            settings = Settings.of(feature_settings(self.model))
            return self._of_features(measure(tiles, unit, settings), columns(settings))
        quiet = display.set(None)  # the scan's own progress bar is showing
        try:
            with tempfile.TemporaryDirectory(dir=self.run.scratch("tiles")) as folder:
                return self._of_files(tiles, Path(folder))
        finally:
            display.reset(quiet)

    def _of_files(self, tiles: NDArray[Any], folder: Path) -> NDArray[np.float64]:
        paths = []
        for number, (suffix, data) in enumerate(map(encode_patch, tiles)):
            paths.append(str(folder / f"{number}{suffix}"))
            Path(paths[-1]).write_bytes(data)
        settings = feature_settings(self.model)
        if not settings:
            return self.model.pipeline.predict_proba(np.array(paths))
        files = Collection(pl.DataFrame({"id": paths, "path": paths}))
        frame = (
            kind_of(settings["sets"]).load().extract(files, settings, Run(self.run.options, folder))
        )
        frame = frame.select(pl.selectors.numeric())
        return self._of_features(frame.to_numpy().astype(np.float64), tuple(frame.columns))

    def _of_features(self, values: NDArray[Any], names: tuple[str, ...]) -> NDArray[np.float64]:
        place = {name: at for at, name in enumerate(names)}
        if others := [column.name for column in self.model.columns if column.name not in place]:
            raise InputError(
                f"does not give {abridge(others)}, which {self.model.path} needs. Train a model on "
                "the image features alone."
            )
        return self.model.pipeline.predict_proba(
            values[:, [place[c.name] for c in self.model.columns]]
        )
