"""Dermoscopy photos as other cameras would give them, and pictures that are none."""

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps


def _with_skin(photo, rows, columns):
    """More skin on each side, which fades to the colour of the photo's rim."""
    pixels = np.asarray(photo)
    skin = np.median(np.vstack([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    widths = ((rows, rows), (columns, columns))
    planes = [np.pad(pixels[..., c], widths, "linear_ramp", end_values=skin[c]) for c in range(3)]
    return Image.fromarray(np.dstack(planes))


def _surround(photo, random):
    lens = Image.new("L", photo.size)
    ImageDraw.Draw(lens).ellipse((0, 0, *photo.size), fill=255)
    lit = Image.composite(photo, Image.new("RGB", photo.size), lens.filter(ImageFilter.BoxBlur(2)))
    return ImageOps.expand(lit, tuple(random.integers([40, 5, 40, 5], [90, 30, 90, 30])))


def _cast(photo, random):
    gains, power = np.exp(random.uniform(-0.2, 0.2, 3)), np.exp(random.uniform(-0.3, 0.3))
    levels = (np.asarray(photo) / 255 * gains).clip(0, 1) ** power
    return Image.fromarray((255 * levels).round().astype(np.uint8))


CAMERAS = {
    "as they are": lambda photo, random: photo,
    "wide frame, 16:10": lambda photo, random: _with_skin(photo, 0, round(0.3 * photo.width)),
    "black surround": _surround,
    "colour cast and gamma": _cast,
    "contrast x1.6": lambda photo, random: ImageEnhance.Contrast(photo).enhance(1.6),
    "blurred": lambda photo, random: photo.filter(ImageFilter.GaussianBlur(1.2)),
    "sharpened": lambda photo, random: photo.filter(ImageFilter.UnsharpMask(1.5, 150, 0)),
    "magnified x1.3": lambda photo, random: ImageOps.crop(photo, round(0.115 * photo.width)),
    "magnified x0.7": lambda photo, random: _with_skin(photo, *[round(0.21 * photo.width)] * 2),
}

# These come with scikit-image, and need no download.
_SAMPLES = (
    "astronaut", "camera", "chelsea", "coffee", "coins", "colorwheel", "hubble_deep_field",
    "immunohistochemistry", "logo", "moon", "page", "retina", "rocket", "text", "brick", "grass",
    "gravel", "cell", "clock", "shepp_logan_phantom", "checkerboard", "microaneurysms",
)  # fmt: skip


def other_pictures():
    """Pictures by name, none of them dermoscopy: everyday scenes, other imaging, and blanks."""
    from skimage import data, img_as_ubyte

    found = {name: Image.fromarray(img_as_ubyte(getattr(data, name)())) for name in _SAMPLES}
    found |= {name: Image.new("RGB", (300, 225), name) for name in ("black", "white", "tan")}
    noise = np.random.default_rng(0).integers(0, 256, (225, 300, 3), np.uint8)
    found["noise"] = Image.fromarray(noise)
    return {name: picture.convert("RGB") for name, picture in found.items()}
