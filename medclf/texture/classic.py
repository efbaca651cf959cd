"""The 28 features of Silva (2017) and Pereyra et al. (2014) for diffuse lung disease."""

import numpy as np

from medclf.texture import cooccurrence, distribution, laws, spectrum
from medclf.texture.levels import Binning, Layout, Levels

_STATISTICS = {
    "mean": "mean",
    "median": "median",
    "std": "var",
    "skewness": "skew",
    "kurtosis": "kurt",
}
# Haralick's names, in his order, for the IBSI's.
_HARALICK = {
    "energy": "energy",
    "contrast": "contrast",
    "correlation": "corr",
    "variance": "joint_var",
    "idm": "inv_diff_mom",
    "sum_average": "sum_avg",
    "sum_variance": "sum_var",
    "sum_entropy": "sum_entr",
    "entropy": "joint_entr",
    "difference_variance": "diff_var",
    "difference_entropy": "diff_entr",
    "imc1": "info_corr1",
    "imc2": "info_corr2",
    "mcc": "mcc",
}
NAMES = (*_STATISTICS, *(f"glcm_{name}" for name in _HARALICK), *laws.NAMES, *spectrum.NAMES)


def classic(grey: np.ndarray, masks: np.ndarray, *, levels: int) -> np.ndarray:
    """The features in `NAMES`, shape (n, 28), of 8-bit pictures (n, h, w).

    For the co-occurrence matrix alone, value v becomes level `v * levels // 256 + 1`.
    """
    count, masks = len(grey), np.broadcast_to(masks, grey.shape)
    layout, values = Layout.of(masks), grey[masks]
    scale = np.zeros(count), np.full(count, 256.0)
    fine = Levels.of(layout, values, Binning.fixed_number(*scale, 256))
    moments = distribution.distribution(np.broadcast_to(np.arange(256), (count, 256)), fine.counts)[
        :, [distribution.NAMES.index(name) for name in _STATISTICS.values()]
    ]
    moments[:, 2] **= 0.5
    coarse = (
        fine if levels == 256 else Levels.of(layout, values, Binning.fixed_number(*scale, levels))
    )
    haralick = cooccurrence.cooccurrence(coarse, with_mcc=True)
    return np.hstack(
        [
            moments,
            haralick[:, [cooccurrence.NAMES.index(name) for name in _HARALICK.values()]],
            laws.laws(fine.picture.reshape(layout.inside.shape)),
            spectrum.spectrum(grey, masks, moments[:, 0]),
        ]
    )
