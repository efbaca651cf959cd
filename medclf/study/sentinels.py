"""Numbers such as 0 or -99 that may stand for a measurement that was not made."""

import shlex
from collections.abc import Sequence

import numpy as np

from medclf.core.dataset import Column
from medclf.core.errors import abridge
from medclf.core.events import warn
from medclf.io.values import FEW_CODES

_LOW_CODES, _HIGH_CODES = (0, -1, -9, -99, -999, -9999), (99, 999, 9999)
_SHOWN = 8


def name_sentinels(source: str, columns: Sequence[Column], X: np.ndarray) -> None:
    """Warn of columns that repeat such a number, further from the next than that is from the fifth.

    Only the user can tell a gap from a true zero, so the values stay.
    """
    suspects = {}
    for end, codes, sign in ((np.fmin, _LOW_CODES, 1), (np.fmax, _HIGH_CODES, -1)):
        for index in np.flatnonzero(np.isin(end.reduce(X, axis=0), codes)).tolist():
            values, counts = np.unique(sign * X[:, index], return_counts=True)
            measured = columns[index].values is None and len(values) > FEW_CODES
            if measured and counts[0] > 1 and values[1] - values[0] > values[5] - values[1]:
                suspects[f"{columns[index].name}={sign * values[0] + 0:g}"] = counts[0]
    if suspects:
        found = abridge((f"{mark} in {count:,} rows" for mark, count in suspects.items()), _SHOWN)
        option = shlex.quote(",".join([*suspects][:_SHOWN]))
        warn(
            f"{source}: some values stand apart from all others, and may mean 'not measured': "
            f"{found}. If they are gaps, give --missing {option}"
        )
