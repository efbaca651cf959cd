"""From the options of `evaluate` to the list of what it compares."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from medclf.assess.trials import Candidate
from medclf.core.errors import UsageError
from medclf.learn.catalog import InputKind, make_model
from medclf.learn.plan import Plan, Reduction

MAX_CANDIDATES = 200

Sweep = Mapping[str, Sequence[Any]]


def kind_read(plans: Sequence[Plan]) -> InputKind:
    """What to load for all the plans. Any model of tables can also read exams."""
    kinds = {plan.entry.reads for plan in plans}
    if "images" in kinds and len(kinds) > 1:
        raise UsageError(
            "--model mixes models of images with models of tables. Evaluate them apart; the same "
            "samples and --seed give the same folds."
        )
    return "exams" if "exams" in kinds else kinds.pop()


def candidates_of(
    plans: Sequence[Plan],
    reducers: Sequence[str],
    components: float | None,
    params: Mapping[str, Any],
    sweep: Sweep,
) -> list[Candidate]:
    """Each plan after each reducer, once for each swept value of a parameter that it has.

    A parameter goes to the models that have it; one that none has is refused.
    """
    if components is not None and set(reducers) == {"none"}:
        raise UsageError("--components says what a reducer keeps; give --reduce as well.")
    known = {
        plan.model: [
            key for key in make_model(plan.model).get_params(False) if key != "random_state"
        ]
        for plan in plans
    }
    for key in [*params, *sweep]:
        if not any(key in keys for keys in known.values()):
            has = "; ".join(f"{name} has {', '.join(keys)}" for name, keys in known.items())
            raise UsageError(f"There is no parameter '{key}': {has}.")
    for key in (key for key, values in sweep.items() if isinstance(values, str) or not values):
        raise UsageError(f"--sweep {key} needs a list of values, as in k=1,3,5.")
    found: dict[str, Candidate] = {}
    for plan in plans:
        own = known[plan.model]
        fixed = {**plan.params, **{key: value for key, value in params.items() if key in own}}
        changes = [{key: value} for key in sweep if key in own for value in sweep[key]]
        for method in reducers:
            added = () if method == "none" else (Reduction(method, components),)
            for change in changes or [{}]:
                varied = replace(plan, reducers=plan.reducers + added, params=fixed | change)
                candidate = Candidate(varied, "".join(f"{k}={v}" for k, v in change.items()))
                found[candidate.title] = candidate
    if len(found) > MAX_CANDIDATES:
        raise UsageError(
            f"That is {len(found):,} models to compare, over the limit of {MAX_CANDIDATES}. To "
            "search for parameters, use --tune."
        )
    for candidate in found.values():
        candidate.plan.build()  # a wrong value is refused before any fit
    return list(found.values())
