"""`features --set embedding`: what a pretrained network makes of each image."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from medclf.core.dataset import FINGERPRINT
from medclf.core.errors import InputError
from medclf.core.fingerprints import fingerprints
from medclf.core.options import Options
from medclf.core.window import parse_window
from medclf.deep.backbones import DEFAULT_BACKBONE, backbone_name
from medclf.deep.cache import Decoder
from medclf.deep.embedding import Embedder
from medclf.deep.pictures import kind_of, parse_size, transfer_size
from medclf.io.batch import Result, Run, Task, run_batch
from medclf.io.cells import Source
from medclf.io.collections import Collection, read_collection
from medclf.io.recipes import file_hash


def open_input(source: Source, options: Options) -> Collection:
    """List the images."""
    return read_collection(source, "image", options)


def freeze(
    images: Collection, sets: Sequence[str], choices: Mapping[str, Any], options: Options
) -> dict[str, Any]:
    """The backbone and how images reach it. A file of weights is known by its hash alone."""
    backbone = backbone_name(choices.get("backbone", DEFAULT_BACKBONE))
    window = parse_window(choices["window"]) if "window" in choices else None
    paths = images.rows["path"].to_list()
    kind = kind_of(paths, images.recipe, window)
    size = choices.get("size")
    size = transfer_size(backbone, kind, paths) if size is None else parse_size(size)
    settings = {"backbone": backbone, "kind": kind, "size": list(size)}
    return settings | {"window": window and list(window), "weights": _weights_hash(options)}


def extract(images: Collection, settings: Mapping[str, Any], run: Run) -> pl.DataFrame:
    """A row of `embedding_1`, `embedding_2`, ... for each image."""
    if _weights_hash(run.options) != settings["weights"]:
        used = "a file of weights" if settings["weights"] else "the published weights"
        remedy = (
            "Give that same file as --weights" if settings["weights"] else "Leave out --weights"
        )
        raise InputError(f"The model's features were made with {used}. {remedy}.")
    size = parse_size("{}x{}".format(*settings["size"]))
    decoder = Decoder(
        settings["kind"], size, settings["window"] and parse_window(settings["window"])
    )
    work = partial(_work, Embedder(backbone_name(settings["backbone"]), decoder, run.options))
    tasks = [Task((path,)) for path in images.paths]
    found = dict(run_batch(work, tasks, settings, run, title="Embedding", in_place=True))
    values = np.concatenate([result.values for result in found.values()])
    names = [f"embedding_{number + 1}" for number in range(values.shape[1])]
    rows = images.rows[list(found)]
    if "meta_digest" not in rows.columns:
        rows = rows.with_columns(pl.Series("meta_digest", [run.digest(index) for index in found]))
    rows = rows.with_columns(pl.DataFrame([result.rows[0] for result in found.values()]))
    return rows.hstack(pl.DataFrame(values, schema=names, orient="row"))


def _weights_hash(options: Options) -> str | None:
    if options.weights and not options.weights.is_file():
        raise InputError(f"{options.weights}: there is no such file of weights.")
    return file_hash(options.weights) if options.weights else None


def _work(
    embedder: Embedder, tasks: Sequence[Task], settings: Mapping[str, Any]
) -> list[Result | InputError]:
    decoded: list[np.ndarray | InputError] = []
    for task in tasks:
        try:
            decoded.append(embedder.decoder(task.files[0]))
        except InputError as error:
            decoded.append(error)
    good = [pixels for pixels in decoded if not isinstance(pixels, InputError)]
    values = iter(embedder(good) if good else ())
    return [
        pixels
        if isinstance(pixels, InputError)
        else Result(next(values)[None], [{FINGERPRINT: fingerprints(pixels.mean(axis=2)[None])[0]}])
        for pixels in decoded
    ]
