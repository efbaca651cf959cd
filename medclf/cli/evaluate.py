"""`medclf evaluate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import medclf
from medclf.cli import options
from medclf.cli.chaining import input_of, piped
from medclf.cli.options import Components, Input, OutputPath, Params, command
from medclf.core.errors import UsageError


def _option(text: str, metavar: str | None = None, *flags: str) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, show_default=False)


@command(*options.FITTING, *options.COLLECTION, "mask", "weights", *options.RUNNING)
def evaluate(
    source: Input = None,
    test: Annotated[
        str | None,
        typer.Argument(metavar="[TEST]", show_default=False, help="A test set, after a model."),
    ] = None,
    output: OutputPath = Path("report"),
    model: Annotated[
        str | None, _option(f"Any of {options.MODEL_NAMES}.  [default: svm]", "A,B...")
    ] = None,
    reduce: Annotated[
        str | None, _option(f"Any of none, {options.REDUCER_NAMES}.", "X,Y...")
    ] = None,
    components: Components = None,
    param: Params = None,
    sweep: Annotated[
        list[str] | None, _option("Try each value of a parameter; repeatable.", "KEY=A,B...")
    ] = None,
    folds: Annotated[
        str | None,
        _option("A number, or patient to leave one out.  [default: the test split, or 10]", "N"),
    ] = None,
    repeats: Annotated[int, _option("Draw the folds or the hold-out this often.", "N")] = 1,
    holdout: Annotated[float | None, _option("Test on this share of patients.", "SHARE")] = None,
    leave_out: Annotated[
        str | None, _option("Test on each site or device of this column in turn.", "COLUMN")
    ] = None,
    external: Annotated[
        bool, _option("Equal ids in the test set are other people.", None, "--external")
    ] = False,
    metric: Annotated[
        str | None,
        _option(
            "What ranks models.  [default: auc for two classes, else balanced_accuracy]", "NAME"
        ),
    ] = None,
    permutations: Annotated[int, _option("Test against chance with N shuffles.", "N")] = 0,
    compare_leaky: Annotated[
        bool, _option("Also show what row-wise folds would claim.", None, "--compare-leaky")
    ] = False,
    show_ids: Annotated[
        bool, _option("Let the page name samples and patients.", None, "--show-ids")
    ] = False,
    **shared: Any,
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
    done = medclf.evaluate(
        input_of(source),
        test,
        output=output,
        model=model,
        reduce=reduce,
        components=options.count_or_share(components),
        params=options.parse_params(param),
        sweep=_parse_sweep(sweep or []),
        folds=folds,
        repeats=repeats,
        holdout=holdout,
        leave_out=leave_out,
        external=external,
        metric=metric,
        permutations=permutations,
        compare_leaky=compare_leaky,
        show_ids=show_ids,
        **shared,
    )
    for report in done.reports:
        show_report(report, done.path)
    return done


def _parse_sweep(given: list[str]) -> dict[str, list[Any]]:
    sweep: dict[str, list[Any]] = {}
    for text in given:
        key, _, listed = text.partition("=")
        values = [
            options.parse_value(value.strip()) for value in listed.split(",") if value.strip()
        ]
        if not (key and values):
            raise UsageError(f"--sweep takes KEY=A,B,C, not '{text}'.")
        sweep.setdefault(key.strip().replace("-", "_"), []).extend(values)
    return sweep
