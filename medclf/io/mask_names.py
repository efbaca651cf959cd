"""Which files are masks, and which image each belongs to, by their names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from medclf.core.errors import InputError, abridge
from medclf.io.images import NEVER_DICOM, bare_name, is_dicom_mask, read_grey
from medclf.io.volumes import volume_format

# Words that say what a file is and not whose it is. nnU-Net adds Tr and Ts, and a channel 0000.
_MASK = (
    r"masks?|labels?(?:t[rs])?|labelmaps?|segs?|segmentations?|gt|groundtruth|truth|annotations?"
)
_IMAGE = r"images?(?:t[rs])?|imaging|imgs?|volumes?|scans?|dicom"
_ROLE = re.compile(rf"{_MASK}|{_IMAGE}|ground|rois?|ct|rtstruct")
_NAMED_MASK = re.compile(rf"(?<![^\W\d_])(?:{_MASK})(?![^\W\d_])")
_FURTHER_MASK = re.compile(rf"(?i)(?<=[\W_])(?:{_MASK})[\W_]*\d\d?$")  # as in `a_mask_1`
_WORD = re.compile(r"\d+|[^\W\d_]+")
_SEEN = 3  # pictures that are looked at, to tell masks from a class named like them


class MaskFolder:
    """Masks, looked up by the name of their image.

    `p1/ct` finds `p1/ct.png`, and failing that `p1/mask.nii.gz`, `p1_seg.nii.gz` and the like:
    letter case, separators and words such as "mask" and "image" do not count.
    """

    def __init__(self, root: Path, files: Sequence[Path]) -> None:
        self._exact: dict[str, list[Path]] = defaultdict(list)
        self._paths: dict[str, list[Path]] = defaultdict(list)
        self._further: dict[str, list[Path]] = defaultdict(list)
        for path in files:
            name = name_under(root, path)
            self._exact[name].append(path)
            self._paths[_key(name)].append(path)
            if further := _FURTHER_MASK.search(name):
                self._further[_key(name[: further.start()])].append(path)

    def find(self, name: str, *, by_folder: bool = False) -> list[Path]:
        """The mask of the image whose path, without extension, is `name`; then `_mask_1` and on.

        A mask may leave out the image's outer folders. With `by_folder` it may also leave out
        the inner ones, as for a series that lies in `patient/study/series`.
        """
        if len(exact := self._exact.get(name, [])) == 1 and not self._further:
            return exact
        for key in _keys(name, by_folder=by_folder):
            found, further = exact or self._paths.get(key, []), self._further.get(key, [])
            if len(found) > 1:
                raise InputError(
                    f"{name}: several masks fit this name: {abridge(found)}. Keep one of them."
                )
            if found or further:
                return found + further
        return exact[:1]


def name_under(root: Path, path: Path) -> str:
    """A file's path under a folder, without its extension."""
    return bare_name("/".join(path.parts[len(root.parts) :]))


def named_masks(root: Path, files: Sequence[Path]) -> list[bool]:
    """Whether each file has a word such as "mask" in its path, below the folders that all share."""
    folders = [path.parts[len(root.parts) : -1] for path in files]
    first, last = min(folders, default=()), max(folders, default=())
    shared = sum(first[:depth] == last[:depth] for depth in range(1, len(first) + 1))
    names = ("/".join(path.parts[len(root.parts) + shared :]) for path in files)
    return [bool(_NAMED_MASK.search(bare_name(name).casefold())) for name in names]


def may_be_mask(name: str) -> bool:
    """A quick look at a path: whether it has a word such as "mask", or could be DICOM."""
    name = name.casefold()
    return not name.endswith(NEVER_DICOM) or bool(_NAMED_MASK.search(name))


def names_images(folder: str) -> bool:
    """Whether a folder's name only says that it holds images, and so is no class or patient."""
    return bool(re.fullmatch(_IMAGE, folder.casefold()))


def masks_among(root: Path, files: Sequence[Path]) -> list[Path]:
    """Those of the files under a folder that are the masks of the others.

    They are DICOM masks, and files that are named as masks, if most of those have an image of the
    same name and they look like masks.
    """
    named, images, dicom = [], set(), []
    for path, is_named in zip(files, named_masks(root, files), strict=True):
        if is_dicom_mask(path):
            dicom.append(path)
        elif is_named:
            named.append((path, name_under(root, path)))
        else:
            images.add(name_under(root, path))
    if not (named and images):
        return dicom
    keys = {"", *(key for name in images for key in _keys(name, by_folder=True))}
    paired = sum(
        _key(name) in keys or _key(_FURTHER_MASK.sub("", name)) in keys for _, name in named
    )
    masks = [path for path, _ in named]
    seen = masks[:: max(len(masks) // _SEEN, 1)][:_SEEN]
    return dicom + masks if 2 * paired >= len(named) and all(map(_has_few_levels, seen)) else dicom


def _has_few_levels(path: Path) -> bool:
    """Whether a few values cover most of a picture, as they do even in a mask saved as JPEG."""
    if not volume_format(path):
        with suppress(InputError):
            counts = np.unique(read_grey(path).pixels, return_counts=True)[1]
            return bool(np.sort(counts)[-8:].sum() > 0.75 * counts.sum())
    return True


def _keys(name: str, *, by_folder: bool) -> list[str]:
    parts = name.split("/")
    ends = range(len(parts), 0 if by_folder else len(parts) - 1, -1)
    keys = [_key("/".join(parts[start:end])) for end in ends for start in range(end)]
    return [key for key in (*keys, *(key.removesuffix(" 0000") for key in keys)) if key]


def _key(name: str) -> str:
    return " ".join(word for word in _WORD.findall(name.casefold()) if not _ROLE.fullmatch(word))
