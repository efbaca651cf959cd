"""From the values of a label mask to classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError, UsageError, abridge

MAX_CLASSES = 100


def parse_classes(given: str | Mapping[Any, str]) -> dict[int, str]:
    """Mask values and their class names. Several values may share a name.

    >>> parse_classes("0=normal, 1=ground glass, 0xff0000=tumour")
    {0: 'normal', 1: 'ground glass', 16711680: 'tumour'}
    """
    pairs = (
        [part.partition("=")[::2] for part in given.split(",")]
        if isinstance(given, str)
        else [(str(value), str(name)) for value, name in given.items()]
    )
    classes: dict[int, str] = {}
    for text, name in pairs:
        try:
            value = int(text, 16 if "x" in text else 10)
        except ValueError:
            value = -1
        if value < 0 or not name.strip() or value in classes or len(classes) == MAX_CLASSES:
            raise UsageError(
                f"--classes cannot take '{text}={name}'. Give up to {MAX_CLASSES} mask values, "
                "each once and with a name: --classes 1=ground_glass,2=consolidation"
            )
        classes[value] = name.strip()
    return classes


def name_values(names: Mapping[int, str], classes: Mapping[int, str]) -> dict[int, str]:
    """The class of each of a mask's values above 0; without `classes`, its name in the mask.

    A mask of only 0 and 255 counts as one of 0 and 1.
    """
    values = list(names)
    if len(values) > MAX_CLASSES:
        raise InputError(
            f"has {len(values):,} different values ({abridge(values)}), so it is an image or a "
            "smoothed mask. Save labels, resampled by nearest neighbour."
        )
    read_as = {255: 1} if names == {255: "255"} and 255 not in classes else {}
    if not classes:
        return {255: "1"} if read_as else dict(names)
    named = {value: classes.get(read_as.get(value, value)) for value in values}
    return {value: name for value, name in named.items() if name}


def regions_of(
    labels: NDArray[Any], lung: NDArray[np.bool_], numbers: Mapping[int, int]
) -> NDArray[np.uint8]:
    """Replace mask values by region numbers. The value 0 stands for the unlabelled lung."""
    regions = np.zeros(labels.shape, np.uint8)
    for value, number in numbers.items():
        regions[(labels == value) if value else (labels == 0) & lung] = number
    return regions
