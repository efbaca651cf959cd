"""Chains of reducers as users name them, and what some of them read besides the predictors."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from medclf.core.dataset import RETEST, Column, Dataset, is_audited
from medclf.core.errors import InputError, UsageError, abridge

USUAL_SITE = "site"
# These need the columns as they were measured, so they come first and in this order.
_LEADING = ("icc", "combat")


class Reduction(NamedTuple):
    """A reducer and its one setting, such as a count to keep; `None` for its own default."""

    method: str
    components: float | str | None = None
    spelt: bool = False  # whether the setting was typed after the name, and so is part of it

    def __str__(self) -> str:
        return f"{self.method}:{self.components}" if self.spelt else self.method

    @property
    def setting(self) -> str:
        """The setting in words, if one was given."""
        if self.method == "combat":
            return f"by {self.components or USUAL_SITE}"
        return "" if self.components is None else f"keeping {self.components:g}"


def count_or_share(given: str | float) -> float:
    """1 is a count, and 1.0 a share."""
    if not isinstance(given, str):
        return given
    number = float(given)
    return int(number) if given.strip().isdecimal() or (number > 1 and number % 1 == 0) else number


def chain_of(text: str, components: float | None = None) -> tuple[Reduction, ...]:
    """The reducers of a text such as `combat:site+mrmr:10`. `components` is for the last."""
    chain = []
    for link in text.split("+"):
        method, spelt, setting = (part.strip() for part in link.partition(":"))
        try:
            value = setting if method == "combat" or not spelt else count_or_share(setting)
        except ValueError:
            raise UsageError(f"{link}: give a number after the colon, as in mrmr:10.") from None
        chain.append(Reduction(method, value, True) if spelt else Reduction(method))
    if components is None:
        return tuple(chain)
    if chain[-1].spelt:
        raise UsageError(f"--components and {chain[-1]} both say what to keep; give only one.")
    return (*chain[:-1], Reduction(chain[-1].method, components))


def check_order(chain: Sequence[Reduction]) -> None:
    """Refuse a chain in which a reducer would not get the columns that it needs."""
    methods = [reduction.method for reduction in chain]
    leading = [method for method in _LEADING if method in methods]
    if methods != leading + [method for method in methods if method not in _LEADING]:
        raise UsageError(
            f"The reducers {'+'.join(methods)} are out of order: icc comes first and combat next, "
            "each once, as in icc+combat+lasso."
        )


def site_column(data: Dataset, chain: Sequence[Reduction]) -> str | None:
    """The describing column that ComBat harmonises by; none if a nominal predictor serves."""
    wanted = next((str(r.components or USUAL_SITE) for r in chain if r.method == "combat"), None)
    if wanted is None:
        return None
    forms = (wanted.casefold(), f"meta_{wanted}".casefold())
    if any(column.name.casefold() in forms and column.values for column in data.columns):
        return None
    known = list(filter(is_audited, data.rows.columns))
    if (name := next((name for name in known if name.casefold() in forms), None)) is None:
        raise InputError(
            f"combat harmonises by the column meta_{wanted.removeprefix('meta_')}, and the table "
            f"has {abridge(known, 12) or 'no such column'}. Name one as in combat:scanner, after "
            "--confounders if it is a predictor now."
        )
    return name


def with_site(data: Dataset, chain: Sequence[Reduction]) -> Dataset:
    """The samples with their site as a last, nominal column, which ComBat takes out again."""
    if (name := site_column(data, chain)) is None:
        return data
    cells = data.rows[name].cast(str)
    sites = tuple(sorted(set(cells.drop_nulls())))
    if not 0 < len(sites) <= len(data) / 2:
        raise InputError(
            f"combat: {name} has {len(sites):,} different values in {len(data):,} rows. Give a "
            "column that names sites or scanners."
        )
    codes = cells.rank("dense").cast(float).to_numpy() - 1
    columns = (*data.columns, Column(name, sites))
    return replace(data, X=np.column_stack([data.X, codes]), columns=columns, views={})


def retests_of(data: Dataset, chain: Sequence[Reduction]) -> np.ndarray | None:
    """For `icc`, the second measurements as a structured array."""
    found = data.rows.select(f"^{RETEST}.+$").cast(pl.Float64, strict=False)
    if not (found.width and any(reduction.method == "icc" for reduction in chain)):
        return None
    return found.rename(lambda name: name.removeprefix(RETEST)).to_numpy(structured=True)
