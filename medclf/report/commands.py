"""A recipe as the commands that repeat it. They name no file, since a path may name a patient."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from string import digits

from medclf.assess.settings import Protocol, Scrutiny
from medclf.core.options import Options
from medclf.core.recipe import Recipe, Record
from medclf.core.settings import BaseSettings, Json
from medclf.learn.plan import Fitting
from medclf.learn.reductions import Reduction

_WRITES = {
    "rois": "rois", "scalogram": "scalograms", "features": "features.csv", "train": "model.medclf",
}  # fmt: skip


def commands(recipe: Recipe) -> list[str]:
    """A line for each record, with the options that differ from their defaults.

    `reduce` never stands in a report's recipe: its reducer has become part of the plan.
    """
    lines, source = [], "INPUT"
    for record in recipe:
        words = ["medclf", record.command, source, *["TEST"] * ("model" in record.inputs)]
        words += [*_own_flags(record), *_flags(Options, record.reading | {"seed": record.seed})]
        roles = [role for role in record.inputs if role not in ("input", "model")]
        words += [f"--{role.rstrip(digits).replace('_', '-')} {role.upper()}" for role in roles]
        lines.append(" ".join(words))
        source = _WRITES.get(record.command, "INPUT")
    return lines


def _own_flags(record: Record) -> Iterator[str]:
    settings = record.settings
    if stage := record.stage:
        yield from [_flag("--set", settings["sets"])] if settings.get("sets") else []
        yield from _flags(type(stage.settings), settings)
    elif record.command == "train":
        yield from _plan_flags([settings], {})
    elif record.command == "evaluate":
        if "model" not in record.inputs:
            yield from _plan_flags(settings["plans"], settings["sweep"])
        yield from (*_flags(Protocol, settings), *_flags(Scrutiny, settings))


def _plan_flags(plans: Sequence[Json], swept: Json) -> Iterator[str]:
    yield _flag("--model", list(dict.fromkeys(plan["model"] for plan in plans)))
    chains = [[Reduction(*link) for link in plan["reducers"]] for plan in plans]
    if any(chains):
        yield _flag("--reduce", list(dict.fromkeys(map(_chain_text, chains))))
    lasts = [chain[-1] for chain in chains if chain and not chain[-1].spelt]
    yield from {_flag("--components", last.components) for last in lasts if last.components}
    params = {k: v for plan in plans for k, v in plan["params"].items() if k not in swept}
    yield from _flags(Fitting, plans[0] | {"params": params})


def _chain_text(chain: Sequence[Reduction]) -> str:
    """--components is for the last reducer, so the others carry their settings."""
    earlier = (link._replace(spelt=link.components is not None) for link in chain[:-1])
    return "+".join(map(str, [*earlier, *chain[-1:]])) or "none"


def _flags(settings: type[BaseSettings], values: Json) -> Iterator[str]:
    for name, option in settings.options().items():
        value = values.get(name)
        if not option.about.help or value is None or option.read(value) == option.default:
            continue
        if isinstance(value, bool):
            yield option.flag if value else f"--no-{option.flag[2:]}"
        elif isinstance(value, Mapping):
            pairs = [f"{key}={_text(item)}" for key, item in value.items()]
            is_path = {"/", "\\"}.intersection
            yield from (_flag(option.flag, pair) for pair in pairs if not is_path(pair))
        else:
            yield _flag(option.flag, value)


def _flag(flag: str, value: object) -> str:
    text = shlex.quote(_text(value))
    return f"{flag}={text}" if text.startswith("-") else f"{flag} {text}"


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(_text, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
