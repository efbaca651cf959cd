"""The options of an evaluation: how the data is divided, and what is checked beside the scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from medclf.core.errors import UsageError
from medclf.core.settings import BaseSettings, check_count, option
from medclf.learn.plan import parse_value

MAX_FOLDS = 2000
MAX_REPEATS = 100
MAX_PERMUTATIONS = 10_000
Sweep = Mapping[str, Sequence[object]]


@dataclass(frozen=True, kw_only=True)
class Protocol(BaseSettings):
    """What the user asked for. With nothing, a `split` column is followed, or else 10 folds."""

    folds: str | int | None = option(
        None, "A number, or patient to leave one out.", "N", shown="the test split, or 10"
    )
    repeats: int = option(1, "Draw the folds or the hold-out this often.", "N")
    holdout: float | None = option(None, "Test on this share of patients.", "SHARE")
    leave_out: str | None = option(None, "Test on each site or device of it in turn.", "COLUMN")

    def __post_init__(self) -> None:
        ways = {"--folds": self.folds, "--holdout": self.holdout, "--leave-out": self.leave_out}
        if len(given := [name for name, value in ways.items() if value is not None]) > 1:
            raise UsageError(f"{' and '.join(given)} each say how to split the data; give one.")
        count = str(self.folds)
        is_count = count.isdecimal() and 2 <= int(count) <= MAX_FOLDS
        if self.folds not in (None, "patient") and not is_count:
            raise UsageError(f"--folds is '{count}'; give 2 to {MAX_FOLDS}, or 'patient'.")
        if self.holdout is not None and not 0 < self.holdout < 1:
            raise UsageError(f"--holdout is {self.holdout}; give a share between 0 and 1, as 0.2.")
        check_count("--repeats", self.repeats, 1, MAX_REPEATS)
        if self.repeats > 1 and (self.folds == "patient" or self.leave_out):
            raise UsageError("Leaving one out gives the same folds each time; drop --repeats.")


def _sweep(given: Sweep | Sequence[str]) -> Sweep:
    if isinstance(given, Mapping):
        return {key: [] if isinstance(v, str) else list(v) for key, v in given.items()}
    sweep: dict[str, list[object]] = {}
    for text in given:
        key, _, listed = text.partition("=")
        values = [parse_value(value) for value in listed.split(",") if value.strip()]
        if not (key and values):
            raise UsageError(f"--sweep takes KEY=A,B,C, not '{text}'.")
        sweep.setdefault(key.strip().replace("-", "_"), []).extend(values)
    return sweep


@dataclass(frozen=True, kw_only=True)
class Scrutiny(BaseSettings):
    """What is compared and checked."""

    sweep: Sweep = option(
        {}, "Try each value of a parameter.", "KEY=A,B...", parse=_sweep, repeats=True
    )
    external: bool = option(False, "Equal ids in the test set are other people.")
    metric: str | None = option(
        None,
        "What ranks models.",
        "NAME",
        parse=lambda name: name.replace("-", "_"),
        shown="auc for two classes, else balanced_accuracy",
    )
    against: str | None = option(None, "Compare the AUC with an existing score's.", "COLUMN")
    permutations: int = option(0, "Test against chance with N shuffles.", "N")
    compare_leaky: bool = option(False, "Also show what row-wise folds would claim.")
    show_ids: bool = option(False, "Let the page name samples and patients.")

    def __post_init__(self) -> None:
        check_count("--permutations", self.permutations, 0, MAX_PERMUTATIONS)
        if empty := [key for key, values in self.sweep.items() if not values]:
            raise UsageError(f"--sweep {empty[0]} needs a list of values, as in k=1,3,5.")
