"""Scalograms as PNG files whose pixels are the levels and whose palette is the colour map."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from medclf.core.errors import InputError
from medclf.io.pixels import colour_numbers
from medclf.io.silence import decoders_silenced

_STEPS = (np.arange(256)[:, None] + 0.5) / 256


def _colours(shares: NDArray[np.float64]) -> NDArray[np.uint8]:
    return np.rint(255 * np.clip(shares, 0, 1)).astype(np.uint8)


# Viridis (Smith and van der Walt, CC0), written out because matplotlib is slow to import. Colours
# 113 and 130 have one unit less of blue, or in 8 bits they would repeat the colour before them.
_VIRIDIS = bytes.fromhex(
    "44015444025645045745055946075a46085c460a5d460b5e470d60470e61471063471164471365481467481668"
    "48176948186a481a6c481b6d481c6e481d6f481f70482071482173482374482475482576482677482878482979"
    "472a7a472c7a472d7b472e7c472f7d46307e46327e46337f463480453581453781453882443983443a83443b84"
    "433d84433e85423f854240864241864142874144874045884046883f47883f48893e49893e4a893e4c8a3d4d8a"
    "3d4e8a3c4f8a3c508b3b518b3b528b3a538b3a548c39558c39568c38588c38598c375a8c375b8d365c8d365d8d"
    "355e8d355f8d34608d34618d33628d33638d32648e32658e31668e31678e31688e30698e306a8e2f6b8e2f6c8e"
    "2e6d8e2e6e8e2e6f8e2d708e2d718e2c718e2c728e2c738e2b748e2b758e2a768e2a778e2a788e29798e297a8e"
    "297b8e287c8e287d8e277e8e277f8e27808e26818e26828e26828d25838e25848e25858e24868e24878e23888e"
    "23898e238a8d228b8d228c8d228d8d218e8d218f8d21908d21918c20928c20928b20938c1f948c1f958b1f968b"
    "1f978b1f988b1f998a1f9a8a1e9b8a1e9c891e9d891f9e891f9f881fa0881fa1881fa1871fa28720a38620a486"
    "21a58521a68522a78522a88423a98324aa8325ab8225ac8226ad8127ad8128ae8029af7f2ab07f2cb17e2db27d"
    "2eb37c2fb47c31b57b32b67a34b67935b77937b87838b9773aba763bbb753dbc743fbc7340bd7242be7144bf70"
    "46c06f48c16e4ac16d4cc26c4ec36b50c46a52c56954c56856c66758c7655ac8645cc8635ec96260ca6063cb5f"
    "65cb5e67cc5c69cd5b6ccd5a6ece5870cf5773d05675d05477d1537ad1517cd2507fd34e81d34d84d44b86d549"
    "89d5488bd6468ed64590d74393d74195d84098d83e9bd93c9dd93ba0da39a2da37a5db36a8db34aadc32addc30"
    "b0dd2fb2dd2db5de2bb8de29bade28bddf26c0df25c2df23c5e021c8e020cae11fcde11dd0e11cd2e21bd5e21a"
    "d8e219dae319dde318dfe318e2e418e5e419e7e419eae51aece51befe51cf1e51df4e61ef6e620f8e621fbe723"
    "fde725"
)

# Each has shape (256, 3), with a different colour for every level: `COLOUR_MAPS[name][levels]`.
# matplotlib's hsv, jet and hot are up to 32 units off these formulas, and its jet repeats colours.
# Stored scalograms and networks need the exact colours.
COLOUR_MAPS: dict[str, NDArray[np.uint8]] = {
    "viridis": np.frombuffer(_VIRIDIS, np.uint8).reshape(256, 3).copy(),
    "hsv": _colours(np.abs((6 * _STEPS + [0, 4, 2]) % 6 - 3) - 1),
    "jet": _colours(1.5 - np.abs(4 * _STEPS - [3, 2, 1])),
    "hot": _colours((8 * _STEPS - [0, 3, 6]) / [3, 3, 2]),
    "gray": np.arange(256, dtype=np.uint8)[:, None].repeat(3, axis=1),
}


def encode(levels: NDArray[np.uint8], colour_map: str) -> bytes:
    """The PNG file of a picture of levels."""
    image = Image.fromarray(levels)
    image.putpalette(COLOUR_MAPS[colour_map].tobytes())
    file = io.BytesIO()
    image.save(file, "PNG", compress_type=3)  # zlib's run-length strategy: as small, and quicker
    return file.getvalue()


def read_levels(path: Path | str) -> NDArray[np.uint8]:
    """The levels of a scalogram, exactly, even after an editor has saved it as RGB."""
    try:
        with decoders_silenced, Image.open(path) as image:
            palette = bytes(image.getpalette() or ())
            if any(palette == colours.tobytes() for colours in COLOUR_MAPS.values()):
                return np.asarray(image)
            pixels = colour_numbers(np.asarray(image.convert("RGB")))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path}: not a readable picture ({error}). Run `medclf scalogram` again."
        ) from error
    for colours in map(colour_numbers, COLOUR_MAPS.values()):
        order = colours.argsort()
        levels = order.take(np.searchsorted(colours[order], pixels), mode="clip")
        if (colours[levels] == pixels).all():
            return levels.astype(np.uint8)
    raise InputError(
        f"{path}: its colours are those of no scalogram, so it was edited or made elsewhere. "
        "Run `medclf scalogram` again."
    )
