"""The Laplacian of Gaussian and separable wavelets, as the IBSI's second chapter defines them.

Each filter is a sum of terms, and each term is one short convolution along each axis.
Depeursinge et al., arXiv 2006.05470.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from medclf.core.compiled import kernel
from medclf.texture.radiomics.filter_names import Laplacian, Wavelet, filters_of
from medclf.texture.radiomics.mesh import Spacing
from medclf.texture.radiomics.resampling import Box, Volume

Taps = tuple[float, ...]  # an odd number of them, centred on the voxel
Term = tuple[Taps, Taps, Taps]  # along z, y and x

_TRUNCATE = 4.0  # sigmas
_BLOCK = 2048  # voxels summed at a time, so that they stay in the cache


def responses(volume: Volume, box: Box, names: Sequence[str], border: str) -> Iterator[np.ndarray]:
    """Each filter's response inside `box`: what filtering the whole volume would give there."""
    filters = [_terms(name, volume.spacing) for name in names]
    reaches = [[len(taps) // 2 for taps in terms[0]] for terms in filters]
    margins = np.max(reaches, axis=0).tolist()
    block, shape = volume.padded(box, margins, border), [part.stop - part.start for part in box]
    # The passes of the term before, which the bands of one wavelet largely share.
    done: list[tuple[Taps, np.ndarray]] = []
    last_reach = None
    for terms, reach in zip(filters, reaches, strict=True):
        if reach != last_reach:
            spare = [margin - own for margin, own in zip(margins, reach, strict=True)]
            inner = tuple(slice(k, side - k) for k, side in zip(spare, block.shape, strict=True))
            source, done, last_reach = np.ascontiguousarray(block[inner]), [], reach
        total = None
        for term in terms:
            for axis, taps in enumerate(term):
                if axis >= len(done) or done[axis][0] != taps:
                    before = done[axis - 1][1] if axis else source
                    done[axis:] = [(taps, _convolved(before, taps, axis))]
            total = done[2][1] if total is None else total + done[2][1]
        assert total is not None
        yield total[:, :, : shape[2]]


def _convolved(block: np.ndarray, taps: Taps, axis: int) -> np.ndarray:
    """Where all taps fit. Rows are convolved end to end and keep their length, with waste last."""
    shape, backwards = list(block.shape), np.array(taps[::-1], np.float32)
    shape[axis] -= (len(taps) - 1) * (axis < 2)
    result, lines = np.zeros(shape, np.float32), len(block) if axis == 1 else 1
    stride = block.strides[axis] // block.itemsize if len(taps) > 1 else 0
    _correlate(block.reshape(lines, -1), backwards, stride, result.reshape(lines, -1))
    return result


@kernel
def _correlate(source: np.ndarray, taps: np.ndarray, stride: int, result: np.ndarray) -> None:
    length = source.shape[1] - (len(taps) - 1) * stride
    for line in range(len(source)):
        for start in range(0, length, _BLOCK):
            out = result[line, start : min(start + _BLOCK, length)]
            for t in range(len(taps)):
                if taps[t] != 0:
                    tap, shifted = taps[t], source[line, start + t * stride :]
                    for k in range(len(out)):
                        out[k] += tap * shifted[k]


@lru_cache(maxsize=256)
def _terms(name: str, spacing: Spacing) -> list[Term]:
    (found,) = filters_of(name)
    return _laplacian(found, spacing) if isinstance(found, Laplacian) else _wavelet(found)


def _laplacian(log: Laplacian, spacing: Spacing) -> list[Term]:
    """Second derivatives are per square pixel, also across slices that lie further apart."""
    smooth: list[Taps] = []
    curved: list[Taps] = []
    for step in spacing:
        sigma = log.sigma / step
        reach = int(_TRUNCATE * sigma + 0.5)
        squares = (np.arange(-reach, reach + 1) / sigma) ** 2
        bell = np.exp(-squares / 2) / (np.sqrt(2 * np.pi) * sigma)
        smooth.append(tuple(bell))
        curved.append(tuple(bell * (squares - 1) * (spacing[2] / log.sigma) ** 2))
    z, y, x = smooth
    if log.planar:
        return [((1.0,), y, curved[2]), ((1.0,), curved[1], x)]
    return [(z, y, curved[2]), (z, curved[1], x), (curved[0], y, x)]


def _wavelet(wavelet: Wavelet) -> list[Term]:
    import pywt

    bank = pywt.Wavelet(wavelet.family)
    taps = {}
    for letter, last in (("L", bank.dec_lo), ("H", bank.dec_hi)):
        chain = np.ones(1)
        for level, stage in enumerate([bank.dec_lo] * (wavelet.level - 1) + [last]):
            # With holes after each tap, and a last 0 that gives the taps a middle.
            holed = np.zeros(len(stage) * 2**level + 1)
            holed[: -1 : 2**level] = stage
            chain = np.convolve(chain, holed)
        taps[letter] = (chain + chain[::-1]) / 2 if wavelet.rotated else chain
    # Two axes always have the same letter, so over the rotations the odd parts of the taps cancel.
    band = wavelet.band[::-1]
    turns = sorted({tuple(band[k:] + band[:k]) for k in range(3 if wavelet.rotated else 1)})
    return [(tuple(taps[z]), tuple(taps[y]), tuple(taps[x] / len(turns))) for z, y, x in turns]
