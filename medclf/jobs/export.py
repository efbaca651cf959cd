"""The `export` job: a model of a table to a calculator."""

from pathlib import Path
from typing import Any

from medclf.core.errors import InputError
from medclf.core.events import note
from medclf.core.options import Options, PathLike
from medclf.core.recipe import Input
from medclf.io.outputs import FileOutput
from medclf.io.recipes import new_record
from medclf.io.results import Output, destination
from medclf.report.calculator import calculator
from medclf.report.tested import found_scores, scores_in
from medclf.study.models import model_of


def export(
    model: PathLike = "model.medclf",
    *,
    output: PathLike | None = None,
    report: PathLike | None = None,
    **keywords: Any,
) -> Output:
    """Write `calculator.html`: a form for the model's columns, with risk, verdict and reasons.

    It states the score in `report`, which must have tested this model or its recipe. By default
    such a report is looked for beside the model and in the current folder.
    """
    options, place = Options.only(keywords), destination(output, "calculator.html", model)
    if place.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A calculator is a web page, which {place} is not. End -o in .html.")
    trained = model_of(model, options)
    with FileOutput(place, force=options.force, inputs=[trained.path]) as out:
        if report is None:
            scores = found_scores(trained, [trained.path.parent, Path()])
        elif (scores := scores_in(Path(report), trained)) is None:
            raise InputError(
                f"{report} is no report on {trained.path}, nor on its recipe and training data. "
                f"Make one with `medclf evaluate {trained.path}`."
            )
        page = calculator(trained, scores.sentences if scores else {})
        out.staged.write_bytes(page.encode())
        note(
            f"The page states the score in {scores.folder}."
            if scores
            else f"The page states no score. For one, run `medclf evaluate {trained.path}` first."
        )
        told = {"scores": scores and scores.sentences}
        record = new_record("export", told, options, Input(trained.path, trained.digest))
        return Output(place, out.commit(trained.recipe.without_paths().then(record)))
