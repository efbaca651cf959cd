"""The page on which to check that masks lie on their scans."""

import io
from collections.abc import Sequence

import numpy as np
import polars as pl
from PIL import Image

from medclf.core.dataset import BASELINE
from medclf.report.html import data_url, render
from medclf.texture.radiomics.mesh import Spacing
from medclf.texture.radiomics.resampling import Box

SIDE, GAP = 132, 3  # pixels
_OUTLINE = (255, 64, 32)  # stands out on white lesions and on black lung
_CONTEXT = 8.0  # mm shown round a region, besides a quarter of its size on each side


def three_views(voxels: np.ndarray, spacing: Spacing, box: Box, mask: np.ndarray) -> bytes:
    """A picture of a region's largest axial, coronal and sagittal sections, all to one scale."""
    width = 1.5 * max(np.multiply(mask.shape, spacing)) + 2 * _CONTEXT
    offsets = (np.arange(SIDE) + 0.5) / SIDE * width - width / 2
    # For each axis, the voxel under each pixel of a view.
    under = [
        np.floor((part.start + part.stop) / 2 + offsets / step).astype(int)
        for part, step in zip(box, spacing, strict=True)
    ]
    under[0] = under[0][::-1]  # the head is up
    greys, insides = [], []
    for axis, others in enumerate([(1, 2), (0, 2), (0, 1)]):
        at = int(mask.sum(axis=others).argmax())
        section = voxels[(slice(None),) * axis + (box[axis].start + at,)]
        greys.append(_gathered(section, *(under[k] for k in others)))
        insides.append(_gathered(mask.take(at, axis), *(under[k] - box[k].start for k in others)))
    low, high = np.nanpercentile(greys, [1, 99])
    sheet = np.full((SIDE, 3 * SIDE + 2 * GAP, 3), 255, np.uint8)
    for number, (grey, shown) in enumerate(zip(greys, insides, strict=True)):
        view = sheet[:, number * (SIDE + GAP) :][:, :SIDE]
        view[:] = (np.nan_to_num((grey - low) / (high - low or 1)).clip(0, 1) * 255)[..., None]
        inside = np.pad(shown == 1, 1)
        near = inside[:-2, 1:-1] | inside[2:, 1:-1] | inside[1:-1, :-2] | inside[1:-1, 2:]
        view[near & (shown != 1)] = _OUTLINE
    file = io.BytesIO()
    Image.fromarray(sheet).save(file, "JPEG", quality=85, subsampling=0)
    return file.getvalue()


def _gathered(section: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Those rows and columns of a section, with NaN beyond it."""
    held = rows.clip(0, section.shape[0] - 1), columns.clip(0, section.shape[1] - 1)
    return np.where(np.outer(held[0] == rows, held[1] == columns), section[np.ix_(*held)], np.nan)


def overlay_page(rows: pl.DataFrame, pictures: Sequence[bytes]) -> str:
    """A page with the picture of each row."""
    labels = rows.get_column("label", default=[None] * len(rows))
    entries = zip(
        rows["id"], labels, rows[f"{BASELINE}volume"], map(data_url, pictures), strict=True
    )
    return render(
        "overlay.html", __package__, title="Regions on their scans", entries=list(entries)
    )
