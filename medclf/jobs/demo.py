"""The `demo` job: sample data of every kind, and the pipelines run on it."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from medclf.core.catalog import DEMOS
from medclf.core.events import note
from medclf.core.lazy import load
from medclf.core.options import Options, PathLike
from medclf.core.recipe import Input, Recipe
from medclf.core.settings import names, one_of
from medclf.core.wording import aligned
from medclf.io.outputs import FolderOutput
from medclf.io.recipes import new_record
from medclf.io.results import Output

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
    evaluation. `NEEDS` may name a library of networks, without which it is left out.
    """
    checked = Options.only(dict(options))
    chosen = [one_of("--only", name, DEMOS) for name in names(only)]
    chosen = chosen or [n for n, e in DEMOS.items() if find_spec(getattr(e.load(), "NEEDS", "sys"))]
    outputs = {name: FolderOutput(Path(folder, name), force=checked.force) for name in chosen}
    for name, out in outputs.items():
        note(f"\n== {out.path}: {DEMOS[name].summary} ==")
        module = DEMOS[name].load()
        with out:
            module.make(out.staged, checked.seed)
            out.commit(Recipe((new_record("demo", {"only": name}, checked, Input(None, None)),)))
        given = options if hasattr(module, "NEEDS") else options | {"device": None}
        jobs = SimpleNamespace(**{job: partial(_run, job, **given) for job in _JOBS})
        if not data_only and (done := module.run(out.path, jobs)):
            (report,) = done.reports
            scores = [[name, str(score)] for name, score in report.headlines.items()]
            note(f"\n{report.title}: {report.summary}")
            note(aligned([report.study.best.candidate.title, "Score (95% interval)"], scores))
            note(f"The whole report is {done.path / 'report.html'}.")
    return Output(Path(folder), Recipe())


def _run(job: str, *arguments: Any, **keywords: Any) -> Any:
    return load(f"medclf.jobs.{job}:{job}")(*arguments, **keywords)
