"""The `features` job: files or exams to a table."""

from typing import Any, Unpack

from medclf.core.errors import UsageError
from medclf.core.events import note
from medclf.core.options import Names, Options, PathLike, Shared, names
from medclf.io import roles
from medclf.io.batch import Run
from medclf.io.cells import Source, source_path
from medclf.io.outputs import FileOutput
from medclf.io.recipes import new_recipe, text_hash
from medclf.io.results import Output
from medclf.io.tables import check_format, in_order, write_table
from medclf.jobs.feature_sets import kind_of

Pair = str | tuple[float, float]


def features(
    source: Source,
    *,
    output: PathLike = "features.csv",
    sets: Names = "classic",
    levels: int | None = None,
    window: Pair | None = None,
    bins: int | None = None,
    bin_width: float | None = None,
    resegment: Pair | None = None,
    task: str | None = None,
    seconds: int | None = None,
    band: Pair | None = None,
    decomposition: str | None = None,
    sifts: int | None = None,
    trials: int | None = None,
    wavelet: str | None = None,
    organ: PathLike | None = None,
    backbone: str | None = None,
    size: int | None = None,
    **shared: Unpack[Shared],
) -> Output:
    """Write a table with a row of features for each image, sound segment or exam.

    `sets` names the features; the options after it belong to one kind of data each, and are those
    of `medclf features --help`.
    """
    own: dict[str, Any] = {
        "levels": levels, "window": window, "bins": bins, "bin_width": bin_width,
        "resegment": resegment, "task": task, "seconds": seconds, "band": band, "sifts": sifts,
        "decomposition": decomposition, "trials": trials, "wavelet": wavelet, "organ": organ,
        "backbone": backbone, "size": size,
    }  # fmt: skip
    choices = {key: value for key, value in own.items() if value is not None}
    options, chosen = Options.of(shared), names(sets)
    kind = kind_of(chosen)
    for key in choices.keys() - set(kind.choices):
        raise UsageError(f"--{key.replace('_', '-')} does not apply to --set {','.join(chosen)}.")
    path, module = source_path(source), kind.load()
    with FileOutput(output, force=options.force, inputs=[path, *options.files().values()]) as out:
        check_format(out.path)
        opened = kind.open(source, options, choices)
        settings = {**module.freeze(opened, chosen, choices, options), "sets": list(chosen)}
        run = Run(options, out.work)
        frame = in_order(module.extract(opened, settings, run))
        write_table(frame, out.staged, paths_from=out.path.parent)
        count = sum(not roles.describes(name) for name in frame.columns)
        note(f"{len(frame):,} rows of {count:,} features.")
        digest = getattr(opened, "digest", "") or text_hash([run.content, *frame["id"]])
        recipe = new_recipe(
            "features", settings, options, source=path, digest=digest, previous=opened.recipe
        )
        return Output(out.commit(recipe))
