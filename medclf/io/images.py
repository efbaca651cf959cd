"""Single images: grey pixels with their unit, label masks, and photos.

The format is told from a file's first bytes, so a wrong or missing extension does no harm.
Each decoder is imported when the first file needs it.
"""

import io
import re
from collections.abc import Callable
from functools import lru_cache
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from medclf.core.errors import InputError
from medclf.core.media import IMAGES
from medclf.core.window import Grey, Unit, Window, to_8bit
from medclf.io.contents import content, opened
from medclf.io.pixels import check_size, colour_numbers, luma, reading
from medclf.io.units import PATCH_SIDE, UNTOLD, Told, narrowed, with_unit
from medclf.io.volumes import FORMATS, open_volume, volume_format

if TYPE_CHECKING:
    from PIL.Image import Image

IMAGE_SUFFIXES = IMAGES.suffixes
"""In lower case, for ``name.lower().endswith(IMAGE_SUFFIXES)``."""
Decoded = tuple[NDArray[Any], Unit | None]  # pixels with any channels, and the stated unit

_HEAD = 132
NEVER_DICOM = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", *FORMATS)
_IN_HU = "unit=HU"  # in the description of a TIFF
_ORIENTATION = 274  # the tag of EXIF and TIFF
# The class of a DICOM file is among its first elements. These are the masks' classes.
_SOP_CLASS = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.([\d.]+)")
_STRUCTURE_SET = b"481.3"
_MASK_CLASSES = (b"66.4", b"66.7", _STRUCTURE_SET)
_SIGNATURES = {
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"BM": "BMP",
    b"II*\0": "TIFF",
    b"MM\0*": "TIFF",
    b"II+\0": "TIFF",
    b"MM\0+": "TIFF",
}
# A DICOM file without the preamble starts with an early element of group 2 or 8.
_BARE_DICOM = re.compile(rb"[\x02\x08]\0[\0-\x18]\0(?:[A-Z]{2}|.\0\0\0)", re.DOTALL)


def bare_name(name: str) -> str:
    """A file's name without its image extension; the dots in a DICOM UID are none."""
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if name.lower().endswith(suffix)), "")
    return name[: len(name) - len(suffix)]


def image_format(path: Path) -> str | None:
    """PNG, JPEG, BMP, TIFF, DICOM, a format of volumes, or None for any other file."""
    if kind := volume_format(path):
        return kind
    with reading(path, "image"):
        head = content(path, _HEAD)
    if head[128:] == b"DICM" or _BARE_DICOM.match(head):
        return "DICOM"
    return next((name for start, name in _SIGNATURES.items() if head.startswith(start)), None)


def is_grey_png(path: Path) -> bool:
    """Whether the file is a PNG whose header allows no colour."""
    return image_format(path) == "PNG" and content(path, 26)[25:] in (b"\0", b"\4")


def is_dicom(path: Path) -> bool:
    """Whether the file is DICOM, by its content. A DICOMDIR only lists files and is not."""
    return path.name.upper() != "DICOMDIR" and image_format(path) == "DICOM"


def is_dicom_mask(path: Path) -> bool:
    """Whether the file is a DICOM segmentation or structure set."""
    return _sop_class(path) in _MASK_CLASSES


def is_structure_set(path: Path) -> bool:
    """Whether the file is an RTSTRUCT, which holds contours and no voxels."""
    return _sop_class(path) == _STRUCTURE_SET


def _sop_class(path: Path) -> bytes | None:
    if path.name.lower().endswith(NEVER_DICOM) or not path.is_file():
        return None
    with reading(path, "image"):
        found = _SOP_CLASS.search(content(path, 1024))
    return found[1] if found else None


def read_grey(path: Path, told: Told = UNTOLD) -> Grey:
    """Read one image upright as (rows, columns), never clipped or stretched.

    Colour becomes grey by the BT.601 weights.
    """
    return _grey(path, *_decoded(path), told)


def _decoded(path: Path) -> tuple[str, NDArray[Any], Unit | None]:
    """The format, the pixels with any channels, and the unit if the file states one."""
    kind = known_format(path)
    with reading(path, f"{kind} file"):
        if kind == "DICOM":
            from medclf.io.dicom import frame_values, open_slice

            return kind, *frame_values(path, open_slice(path))
        return kind, *_DECODERS[kind](path)


def _grey(path: Path, kind: str, pixels: NDArray[Any], stated: Unit | None, told: Told) -> Grey:
    pixels = np.ascontiguousarray(narrowed(path, luma(pixels)))
    is_patch = kind == "TIFF" and pixels.dtype == np.int16 and max(pixels.shape) <= PATCH_SIDE
    return with_unit(path, pixels, stated or ("HU" if is_patch and told.among_hu else None), told)


def read_8bit(path: Path, window: Window | None = None) -> NDArray[np.uint8]:
    """Read one image and put it through the window, unless it has 8 bits already."""
    return _windowed(path, read_grey(path), window)


def _windowed(path: Path, grey: Grey, window: Window | None) -> NDArray[np.uint8]:
    try:
        return to_8bit(grey, window)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_mask(path: Path) -> NDArray[np.int32]:
    """Read a mask as (rows, columns) of labels, with 0 outside.

    A palette image gives its indices, and a colour image the number 0xRRGGBB of each colour.
    What is transparent lies outside.
    """
    kind = known_format(path)
    if kind == "JPEG":
        raise InputError(
            f"{path}: JPEG compression changes a mask's labels along every edge. "
            "Save the mask as PNG."
        )
    with reading(path, f"{kind} file"):
        if kind == "DICOM":
            from medclf.io.dicom import open_slice, stored_pixels

            values = stored_pixels(path, open_slice(path))
        else:
            values = _DECODERS[kind](path, indices=True)[0]
    if values.ndim == 3:
        alpha = values[:, :, -1] if values.shape[2] in (2, 4) else None
        colours = values[:, :, : 3 if values.shape[2] > 2 else 1].astype(np.int32)
        is_grey = (colours == colours[:, :, :1]).all()
        values = colours[:, :, 0] if is_grey else colour_numbers(colours)
        if alpha is not None and alpha.min() < alpha.max():
            opaque = alpha > alpha.max() // 2
            values = values * opaque if values[opaque].any() else opaque.astype(np.uint8)
    return whole_labels(path, values)


def whole_labels(path: Path, values: NDArray[Any]) -> NDArray[np.int32]:
    """A mask's values as labels; a fraction or a negative value shows that it is no mask."""
    with np.errstate(invalid="ignore"):
        labels = (np.rint(values) if values.dtype.kind == "f" else values).astype(np.int32)
    if labels.min() < 0 or (values.dtype.kind == "f" and not np.abs(values - labels).max() < 0.01):
        raise InputError(
            f"{path}: a mask holds whole numbers from 0 up, but this one runs from "
            f"{values.min():g} to {values.max():g}. Save labels, resampled by nearest neighbour."
        )
    return labels


def read_photo(path: Path, size: int, window: Window | None = None) -> NDArray[np.uint8]:
    """Read any image as upright RGB of shape (size, size, 3), stretched to the square."""
    from PIL import Image

    return np.array(open_photo(path, size, window).resize((size, size), Image.Resampling.BILINEAR))


def open_photo(path: Path, least: int, window: Window | None = None) -> Image:
    """Read any image as upright RGB, in its own shape.

    A large JPEG is decoded at the smallest of its built-in scales that leaves `least` pixels a
    side. Grey images of more than 8 bits go through the window.
    """
    from PIL import Image, ImageOps

    kind = known_format(path)
    image = None
    with reading(path, f"{kind} file"):
        if kind in ("JPEG", "BMP", "PNG") or (kind == "TIFF" and _is_8bit_tiff(path)):
            image = _open_with_pillow(path)
        if image is None or image.mode.startswith(("I", "F")):
            image = Image.fromarray(_in_8_bits(path, window))
        image.draft("RGB", (least, least))
        ImageOps.exif_transpose(image, in_place=True)
        return image.convert("RGB")


def _in_8_bits(path: Path, window: Window | None) -> NDArray[np.uint8]:
    kind, pixels, stated = _decoded(path)
    if pixels.ndim == 2 or pixels.shape[2] < 3 or not np.ptp(pixels[:, :, :3], axis=2).any():
        return _windowed(path, _grey(path, kind, pixels, stated, Told(among_hu=True)), window)
    colours = pixels[:, :, :3].clip(0)
    # Colours of 10 or 12 bits are stored in 16, and floats run to 1 or to 255.
    tops = (1, 255, 4095, 65535) if colours.dtype.kind == "f" else (255, 4095, 65535)
    top = next((top for top in tops if colours.max() <= top), colours.max())
    return np.rint(colours * (255 / top)).astype(np.uint8)


def encode_patch(pixels: NDArray[Any], *, in_hu: bool = True) -> tuple[str, bytes]:
    """The suffix and bytes of a file that `read_grey` reads back with the same unit.

    With `in_hu`, the file says that signed and float pixels are Hounsfield units.
    """
    if pixels.dtype == np.uint8:
        import imagecodecs

        return ".png", bytes(imagecodecs.png_encode(np.ascontiguousarray(pixels), level=1))
    return ".tif", _tiff_header(pixels.shape, pixels.dtype, in_hu) + pixels.tobytes()


@lru_cache(maxsize=8)
def _tiff_header(shape: tuple[int, ...], dtype: np.dtype[Any], in_hu: bool) -> bytes:
    """All of an uncompressed TIFF but its pixels, which come last."""
    import tifffile

    buffer, blank = io.BytesIO(), np.zeros(shape, dtype)
    unit = _IN_HU if in_hu and dtype.kind != "u" else None
    tifffile.imwrite(
        buffer, blank, photometric="minisblack", description=unit, metadata=None, software=False
    )
    return buffer.getvalue()[: -blank.nbytes]


def known_format(path: Path) -> str:
    """The format of a file that must be an image."""
    kind = image_format(path)
    if kind is None:
        raise InputError(
            f"{path}: is empty, damaged, or not PNG, JPEG, BMP, TIFF, DICOM, NIfTI, NRRD or "
            "MetaImage. Export it again in one of these formats."
        )
    return kind


def _open_with_pillow(path: Path) -> Image:
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(io.BytesIO(content(path)), formats=("JPEG", "PNG", "BMP", "TIFF"))
    except UnidentifiedImageError:
        raise ValueError("its header is damaged") from None
    check_size(path, image.height, image.width)
    return image


def _upright(pixels: NDArray[Any], orientation: object) -> NDArray[Any]:
    """Turn and mirror the stored pixels as EXIF's orientation, 1 to 8, says."""
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    pixels = pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def _decode_with_pillow(path: Path, *, indices: bool = False) -> Decoded:
    from PIL import ImageOps

    image = _open_with_pillow(path)
    ImageOps.exif_transpose(image, in_place=True)
    plain = image.mode in ("1", "L", "LA", "RGB", "RGBA") or (indices and image.mode == "P")
    return np.array(image if plain else image.convert("RGB")), None


def _decode_png(path: Path, *, indices: bool = False) -> Decoded:
    import imagecodecs

    data = content(path)
    check_size(path, int.from_bytes(data[20:24]), int.from_bytes(data[16:20]))
    if indices and data[25] == 3:  # colour type 3: a palette
        return _decode_with_pillow(path, indices=True)
    pixels = imagecodecs.png_decode(data)
    if b"eXIf" in data:
        pixels = _upright(pixels, _open_with_pillow(path).getexif().get(_ORIENTATION))
    return pixels, None


def _is_8bit_tiff(path: Path) -> bool:
    import tifffile

    with opened(path) as file, tifffile.TiffFile(file, name=path.name) as tiff:
        return bool(tiff.pages.first.bitspersample <= 8)


def _decode_tiff(path: Path, *, indices: bool = False) -> Decoded:
    import tifffile

    with opened(path) as file, tifffile.TiffFile(file, name=path.name) as tiff:
        page = tiff.pages.first
        check_size(path, page.imagelength, page.imagewidth * max(page.samplesperpixel // 4, 1))
        check_size(path, page.tilelength or 1, page.tilewidth or 1)
        if page.imagedepth > 1 or (
            tiff.pages.is_multipage and not tiff.pages[1].aspage().subfiletype & 1
        ):
            raise InputError(
                f"{path}: holds a stack of images, not one. Save a file for each slice."
            )
        # Some decoders fill in the rest of a strip that is cut off.
        if (
            max(map(add, page.dataoffsets, page.databytecounts, strict=False))
            > tiff.filehandle.size
        ):
            raise ValueError("it is cut off")
        if page.bitspersample <= 8 and page.photometric != tifffile.PHOTOMETRIC.MINISBLACK:
            return _decode_with_pillow(path, indices=indices)
        pixels: NDArray[Any] = page.asarray(maxworkers=1)
        if not pixels.size:
            raise ValueError("its pixels are of no known type")
        if page.axes.startswith("S"):
            pixels = np.moveaxis(pixels, 0, -1)
        if pixels.dtype == np.uint16 and "\nc0=-32768.0\nc1=1.0" in page.description:
            pixels = (pixels ^ 0x8000).view(np.int16)  # ImageJ's way to save signed pixels
        inverted = page.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        pixels = ~pixels if inverted and pixels.dtype.kind == "u" and not indices else pixels
        unit: Unit | None = "HU" if _IN_HU in page.description else None
        return _upright(pixels, page.tags.valueof(_ORIENTATION)), unit


def _decode_volume(path: Path, *, indices: bool = False) -> Decoded:
    with open_volume(path) as volume:
        if min(volume.grid.extent) > 1:
            raise InputError(
                f"{path}: is a volume of {'x'.join(map(str, volume.grid.extent))} voxels, not one "
                "image. Cut it into patches with `medclf rois`."
            )
        slabs = np.concatenate([slab for _, slab in volume.slabs()])
        planes = [volume.grid.to_axial(layer)[0] for layer in slabs.T]
        return np.dstack(planes) if len(planes) > 1 else planes[0], volume.unit


# With `indices`, a palette image gives its indices and no image is inverted, as a mask needs.
_DECODERS: dict[str, Callable[..., Decoded]] = {
    "PNG": _decode_png,
    "JPEG": _decode_with_pillow,
    "BMP": _decode_with_pillow,
    "TIFF": _decode_tiff,
    **dict.fromkeys(FORMATS.values(), _decode_volume),
}
