"""`medclf evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from medclf.cli.chaining import for_fitting, input_of, piped
from medclf.cli.options import Input, output_flag
from medclf.commands import job


def evaluate(
    source: Input = None,
    test: Annotated[
        str | None,
        typer.Argument(metavar="[TEST]", show_default=False, help="A test set, after a model."),
    ] = None,
    *,
    output: str = output_flag("report"),
    **options: Any,
) -> Any:
    """Score models on patients they have not seen, and write a report.

    INPUT is a table or images, on which each model is cross-validated after each reducer. Or it
    is a model file: that is applied to TEST (named or piped in), and without one its recipe is
    cross-validated on its training data. Without INPUT or a pipe, reads features.csv.

    \b
      medclf evaluate features.csv --model knn,svm --reduce none,pca,lda
      medclf evaluate model.medclf other_hospital.csv --external
    """
    from medclf.cli.scores import show_report
    from medclf.io.models import is_model

    if source and not test and is_model(Path(source)):
        test = piped()
    needed = for_fitting(options["model"])
    done = job("evaluate")(input_of(source, meanwhile=needed), test, output=output, **options)
    for report in done.reports:
        show_report(report, done.path)
    return done
