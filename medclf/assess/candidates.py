"""From the options of `evaluate` to the list of what it compares."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from medclf.assess.settings import Sweep
from medclf.assess.trials import Candidate
from medclf.core.catalog import STEPS
from medclf.core.errors import UsageError
from medclf.learn.plan import Choice, Plan

MAX_CANDIDATES = 200


def candidates_of(
    plans: Sequence[Plan], choice: Choice, params: Mapping[str, object], sweep: Sweep
) -> list[Candidate]:
    """Each plan after each reducer, once for each swept value of a parameter that it has.

    A parameter goes to the models that have it; one that none has is refused.
    """
    known = {plan.model: plan.parameter_names() for plan in plans}
    for key in [*params, *sweep]:
        if not any(key in keys for keys in known.values()):
            has = "; ".join(f"{name} has {', '.join(keys)}" for name, keys in known.items())
            raise UsageError(f"There is no parameter '{key}': {has}.")
    for opening in filter(None, (plan.entry.opens_with for plan in plans)):
        if fixed_early := sweep.keys() & STEPS[opening].Settings.options():
            key = min(fixed_early)
            raise UsageError(f"'{key}' says how the input is read. Give one value, with --param.")
    found: dict[str, Candidate] = {}
    for plan in plans:
        own = known[plan.model]
        fixed = {**plan.params, **{key: value for key, value in params.items() if key in own}}
        changes = [{key: value} for key in sweep if key in own for value in sweep[key]]
        for added in choice.reductions():
            for change in changes or [{}]:
                varied = replace(plan, reducers=plan.reducers + added, params=fixed | change)
                setting = "".join(f"{k}={'none' if v is None else v}" for k, v in change.items())
                candidate = Candidate(varied, setting)
                found[candidate.title] = candidate
    if len(found) > MAX_CANDIDATES:
        raise UsageError(
            f"That is {len(found):,} models to compare, over the limit of {MAX_CANDIDATES}. To "
            "search for parameters, use --tune."
        )
    for candidate in found.values():
        candidate.plan.build()  # a wrong value is refused before any fit
    return list(found.values())
