"""`features --set embedding`: what a pretrained network makes of each image."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from medclf.core.dataset import FINGERPRINT
from medclf.core.errors import InputError
from medclf.core.fingerprints import fingerprints
from medclf.core.options import Options
from medclf.core.settings import one_of
from medclf.core.step import Run, Samples
from medclf.deep.backbones import DEFAULT_BACKBONE, backbone_name
from medclf.deep.cache import Decoder
from medclf.deep.embedding import Embedder
from medclf.deep.pictures import KINDS, parse_size, transfer_size
from medclf.io.batch import Result, Task, for_each_file
from medclf.io.recipes import file_hash
from medclf.photo.settings import Settings
from medclf.photo.step import PictureStep


class Embedding(PictureStep[Settings]):
    """A row of `embedding_1`, `embedding_2`, ... for each image."""

    uses = ("device", "weights")

    def freeze(self, samples: Samples, settings: Settings, options: Options) -> Settings:
        """The backbone and how images reach it. A file of weights is known by its hash alone."""
        backbone = backbone_name(settings.backbone or DEFAULT_BACKBONE)
        kind = one_of("--kind", super().freeze(samples, settings, options).kind, KINDS)
        paths = samples.rows["path"].to_list()
        size = parse_size(settings.size) if settings.size else transfer_size(backbone, kind, paths)
        weights = _weights_hash(options)
        return replace(
            settings, backbone=backbone, kind=kind, size="{}x{}".format(*size), weights=weights
        )

    def apply(self, samples: Samples, settings: Settings, run: Run) -> Samples:
        if _weights_hash(run.options) != settings.weights:
            used, remedy = "the published weights", "Leave out --weights"
            if settings.weights:
                used, remedy = "a file of weights", "Give that same file as --weights"
            raise InputError(f"The model's features were made with {used}. {remedy}.")
        decoder = Decoder(settings.kind, parse_size(settings.size), settings.window)
        work = partial(_work, Embedder(backbone_name(settings.backbone), decoder, run.options))
        rows, values = for_each_file(work, samples, settings, run, title="Embedding", in_place=True)
        names = [f"embedding_{number + 1}" for number in range(values.shape[1])]
        return Samples(rows.hstack(pl.DataFrame(values, schema=names, orient="row")))


def _weights_hash(options: Options) -> str | None:
    if options.weights and not options.weights.is_file():
        raise InputError(f"{options.weights}: there is no such file of weights.")
    return file_hash(options.weights) if options.weights else None


def _work(
    embedder: Embedder, tasks: Sequence[Task], settings: Settings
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
        else Result(next(values), [{FINGERPRINT: fingerprints(pixels.mean(axis=2)[None])[0]}])
        for pixels in decoded
    ]
