"""The `demo` job: sample data of every kind, and the pipelines run on it."""

from importlib.util import find_spec
from pathlib import Path
from typing import Unpack

from medclf.core.errors import InputError
from medclf.core.events import note
from medclf.core.lazy import load
from medclf.core.options import Names, Options, PathLike, Shared, names, one_of
from medclf.core.wording import aligned
from medclf.io.results import Output
from medclf.jobs.demo.catalog import DEMOS, NEED_TORCH

MARK = ".medclf-demo"  # in a folder of sample data, which the demo may write again


def demo(
    folder: PathLike = "demo",
    *,
    only: Names | None = None,
    data_only: bool = False,
    **shared: Unpack[Shared],
) -> Output:
    """Write each demo's data in a subfolder of its name and, unless `data_only`, run it there."""
    options = Options.of(shared)
    chosen = [one_of("--only", name, DEMOS) for name in names(only)]
    chosen = chosen or [name for name in DEMOS if name not in NEED_TORCH or find_spec("timm")]
    places = {name: Path(folder) / name for name in chosen}
    for place in places.values():
        if place.exists() and not (place / MARK).exists() and not options.force:
            raise InputError(
                f"{place} exists and is no demo. Name another folder, or give --force."
            )
    for name, place in places.items():
        note(f"\n== {place}: {DEMOS[name]} ==")
        place.mkdir(parents=True, exist_ok=True)
        (place / MARK).touch()
        module = load(
            "medclf.%s.demo"
            % dict(
                patterns="texture",
                scans="ct",
                sounds="sound",
                exams="thermo",
                table="clinical",
                photos="photo",
            )[name]
        )
        if data_only:
            module.make(place, options.seed)
        elif done := module.run(place, **shared):
            (report,) = done.reports
            scores = [[name, str(score)] for name, score in report.headlines.items()]
            note(f"\n{report.title}: {report.summary}")
            note(aligned([report.study.best.candidate.title, "Score (95% interval)"], scores))
            note(f"The whole report is {done.path / 'report.html'}.")
    return Output(Path(folder))
