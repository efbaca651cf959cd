"""Telling whole scans from the samples that a model of tiles takes."""

from itertools import islice
from pathlib import Path
from typing import Literal

from medclf.core.errors import InputError
from medclf.io.cells import Source, source_path
from medclf.io.collections import is_table, walk
from medclf.io.images import IMAGE_SUFFIXES, is_dicom
from medclf.io.outputs import MANIFEST
from medclf.io.pictures import picture_kind
from medclf.io.scans import shape_of_first
from medclf.io.volumes import volume_format

SAMPLED_FILES = 3
# The longer side from which an image may be a scan: as a multiple of the tiles', and in pixels.
SCAN_FROM = (2, 96)
LONE_SCAN_FROM = (4, 192)  # of a lone picture for a model of loose ROIs, which come in any size


def scan_likeness(
    source: Source, size: int, *, sliced: bool
) -> Literal["scan", "either", "sample"]:
    """What an input is to a model of tiles of that size, which were cut from scans if `sliced`.

    A colour photo is a sample, and so is anything near the size of the tiles.
    """
    path = source_path(source)
    if path is None or is_table(source) or (path / MANIFEST).exists():
        return "sample"
    paths = (Path(file) for *_, file in walk(path)) if path.is_dir() else [path.absolute()]
    try:
        images = (p for p in paths if p.name.lower().endswith(IMAGE_SUFFIXES) or is_dicom(p))
        files = list(islice(images, SAMPLED_FILES))
        slices, *sides = shape_of_first(files)
    except InputError:  # reported when the input is read
        return "scan" if sliced else "sample"
    times, least = SCAN_FROM if sliced or slices > 1 else LONE_SCAN_FROM
    if max(sides) < max(times * size, least) or picture_kind(files) != "grey":
        return "sample"
    return "scan" if sliced or is_dicom(files[0]) or volume_format(files[0]) else "either"
