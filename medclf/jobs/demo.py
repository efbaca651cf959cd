"""The `demo` job: sample data of every kind, and the pipelines run on it."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from medclf.core.catalog import DEMOS
from medclf.core.errors import InputError
from medclf.core.events import note
from medclf.core.lazy import load
from medclf.core.options import Options, PathLike
from medclf.core.recipe import Recipe
from medclf.core.settings import names, one_of
from medclf.core.wording import aligned
from medclf.io.results import Output

MARK = ".medclf-demo"  # in a folder of sample data, which the demo may write again
_JOBS = ("rois", "features", "scalogram", "thermo_rules", "train", "evaluate", "predict")


def demo(
    folder: PathLike = "demo",
    *,
    only: str | Sequence[str] | None = None,
    data_only: bool = False,
    **options: Any,
) -> Output:
    """Write each demo's data in a subfolder of its name and, unless `data_only`, run it there.

    A demo is a module with `make(folder, seed)` and `run(folder, jobs)`, which may return an
    evaluation. `NEEDS` may name a library without which it is left out.
    """
    checked = Options.only(dict(options))
    chosen = [one_of("--only", name, DEMOS) for name in names(only)]
    chosen = chosen or [n for n, e in DEMOS.items() if find_spec(getattr(e.load(), "NEEDS", "sys"))]
    places = {name: Path(folder) / name for name in chosen}
    for place in places.values():
        if place.exists() and not (place / MARK).exists() and not checked.force:
            raise InputError(
                f"{place} exists and is no demo. Name another folder, or give --force."
            )
    jobs = SimpleNamespace(**{name: partial(_run, name, **options) for name in _JOBS})
    for name, place in places.items():
        note(f"\n== {place}: {DEMOS[name].summary} ==")
        place.mkdir(parents=True, exist_ok=True)
        (place / MARK).touch()
        module = DEMOS[name].load()
        module.make(place, checked.seed)
        if not data_only and (done := module.run(place, jobs)):
            (report,) = done.reports
            scores = [[name, str(score)] for name, score in report.headlines.items()]
            note(f"\n{report.title}: {report.summary}")
            note(aligned([report.study.best.candidate.title, "Score (95% interval)"], scores))
            note(f"The whole report is {done.path / 'report.html'}.")
    return Output(Path(folder), Recipe())


def _run(job: str, *arguments: Any, **keywords: Any) -> Any:
    return load(f"medclf.jobs.{job}:{job}")(*arguments, **keywords)
