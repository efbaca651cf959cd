"""Everything that decides a segment's picture or features: what a recipe freezes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from medclf.core.errors import UsageError
from medclf.core.options import one_of
from medclf.sound.conditioning import BAND, Band, Signal
from medclf.sound.decomposition import DECOMPOSITIONS, ENSEMBLES, NONE, TRIALS, decompose
from medclf.sound.segments import TASKS
from medclf.sound.sifting import MOST_SIFTS
from medclf.sound.transform import SECONDS
from medclf.sound.wavelets import MORSE, response

LOWEST_HERTZ, HIGHEST_HERTZ, NARROWEST_HERTZ = 20, 3000, 400
MOST = {"seconds": 20, "sifts": MOST_SIFTS, "trials": 200}


@dataclass(frozen=True, kw_only=True)
class Settings:
    task: str
    band: Band = BAND
    seconds: int = SECONDS
    decomposition: str = "emd"
    sifts: int | None = None  # None: until the relative change is small
    trials: int | None = None  # this and the seed are for the ensembles alone
    seed: int | None = None
    wavelet: str = MORSE

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Check the settings among a command's choices or in a recipe."""
        given = {f.name: values[f.name] for f in fields(cls) if values.get(f.name) is not None}
        given["band"] = _band(given.get("band", BAND))
        if given.get("decomposition") in ENSEMBLES:
            given = {"trials": TRIALS, "seed": 0} | given
        else:
            given.pop("seed", None)
        return cls(task=given.pop("task", ""), **given)

    def __post_init__(self) -> None:
        one_of("--task", self.task, TASKS)
        one_of("--decomposition", self.decomposition, DECOMPOSITIONS)
        response(str(self.wavelet))
        for name, most in MOST.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and 1 <= value <= most):
                raise UsageError(f"--{name} is {value}; give a whole number from 1 to {most}.")
        if self.trials and self.decomposition not in ENSEMBLES:
            raise UsageError("--trials needs --decomposition eemd or ceemdan.")
        if self.sifts and self.decomposition == NONE:
            raise UsageError("--sifts needs --decomposition emd, eemd or ceemdan.")

    def frozen(self) -> dict[str, Any]:
        """The settings as JSON holds them."""
        return asdict(self) | {"band": list(self.band)}

    def imfs(self, signal: Signal) -> Signal:
        """The IMFs of a signal under these settings."""
        trials, seed = self.trials or TRIALS, self.seed or 0
        return decompose(signal, self.decomposition, sifts=self.sifts, trials=trials, seed=seed)


def _band(given: Any) -> Band:
    refusal = UsageError(
        f"--band is {given}; give LOW,HIGH in hertz, from {LOWEST_HERTZ} to {HIGHEST_HERTZ} and at "
        f"least {NARROWEST_HERTZ} apart, such as 50,1800."
    )
    try:
        low, high = map(float, given.split(",") if isinstance(given, str) else given)
    except (ValueError, TypeError) as error:
        raise refusal from error
    if not (low >= LOWEST_HERTZ and low + NARROWEST_HERTZ <= high <= HIGHEST_HERTZ):
        raise refusal
    return low, high
