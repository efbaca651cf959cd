"""Label masks: finding the one that belongs to an image, and checking that it lies on its grid."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError, abridge
from medclf.io.grid import Grid
from medclf.io.images import bare_name, read_mask, whole_labels
from medclf.io.pixels import reading
from medclf.io.scans import nifti_grid

# Words that say what a file is and not whose it is; 0000 is nnU-Net's mark of the first channel.
_MASK = re.compile(r"masks?|labels?|segs?|segmentations?|gt")
_ROLE = re.compile(rf"{_MASK.pattern}|rois?|images?|imaging|imgs?|ct|volumes?|scans?|dicom")


class MaskFolder:
    """The masks under a folder, looked up by the name of their image.

    `p1/ct` finds `p1/ct.png`, and failing that `p1/mask.nii.gz`, `p1_seg.nii.gz` and the like:
    letter case, separators and words such as "mask" and "image" do not count.
    """

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self._exact: dict[str, list[Path]] = defaultdict(list)
        self._paths: dict[str, list[Path]] = defaultdict(list)
        for path in files:
            name = bare_name(path.relative_to(root).as_posix())
            self._exact[name].append(path)
            self._paths[_key(name)].append(path)

    def find(self, name: str, *, by_folder: bool = False) -> Path | None:
        """The mask of the image whose path, without extension, is `name`.

        A mask may leave out the image's outer folders. With `by_folder` it may also leave out
        the inner ones, as for a series that lies in `patient/study/series`.
        """
        parts = name.split("/")
        ends = range(len(parts), 0 if by_folder else len(parts) - 1, -1)
        keys = [_key("/".join(parts[start:end])) for end in ends for start in range(end)]
        keys += [key.removesuffix(" 0000") for key in keys]
        for found in (self._exact.get(name), *(self._paths.get(key) for key in keys if key)):
            if found and len(found) > 1:
                raise InputError(
                    f"{name}: several masks fit this name: {abridge(found)}. Keep one of them."
                )
            if found:
                return found[0]
        return None


def is_named_mask(name: str) -> bool:
    """Whether a path has a word such as "mask" in it, which tells masks from images beside them."""
    return any(_MASK.fullmatch(word) for word in _words(name))


def _words(name: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", name.casefold())


def _key(name: str) -> str:
    return " ".join(word for word in _words(name) if not _ROLE.fullmatch(word))


def read_labels(path: Path, grid: Grid, image: Path | str) -> NDArray[np.unsignedinteger]:
    """Read a mask as (slices, rows, columns), refusing one that is not on the image's grid."""
    own = nifti_grid(path)
    if own is None:
        picture = read_mask(path)
        own = Grid((picture.shape[1], picture.shape[0], 1))
    if not own.matches(grid):
        raise InputError(
            f"{path}: the mask lies on another grid than {image}. Mask: {own}. Image: {grid}. "
            "Resample the mask to the image's grid, by nearest neighbour."
        )
    if own.affine is None:
        return picture[None].astype(np.min_scalar_type(picture.max()))

    from medclf.io.nifti import open_nifti

    with reading(path, "NIfTI file"):
        planes = (whole_labels(path, plane) for plane in open_nifti(path)[1])
        return np.stack([plane.astype(np.min_scalar_type(plane.max())) for plane in planes])
