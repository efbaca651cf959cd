"""The settings of the 2-D sets in words, for a report's methods: only those that applied."""

from collections.abc import Iterator

from medclf.core.window import DEFAULT_WINDOW, Window
from medclf.texture.settings import Settings


def methods(settings: Settings) -> str:
    """Whole sentences, without the last full stop."""
    measured = "the levels of each picture's colour map" if settings.palette else "grey values"
    sentences = [f"Texture features were computed from {measured}{' in masks' * settings.masked}"]
    if settings.windowed:
        which = "For the classic set, values" if settings.unit in ("HU", "unknown") else "Values"
        sentences.append(f"{which} were mapped to 8 bits by {_window(settings.window)}")
    sentences += (sentence for name in settings.sets for sentence in _SETS[name](settings))
    return ". ".join(sentences)


def _window(window: Window) -> str:
    return "a window with centre {:g} and width {:g}".format(*window)


def _classic(settings: Settings) -> Iterator[str]:
    yield (
        "The classic set held moments, Haralick's co-occurrence features at distance 1 with "
        f"{settings.levels} grey levels, Laws' masks, the power spectrum and the fractal dimension"
    )


def _lung(settings: Settings) -> Iterator[str]:
    yield (
        "The lung set held densitometry, Gaussian derivatives at 1, 2 and 4 pixels, local binary "
        "patterns and Haar wavelets"
    )
    if settings.unit in ("8-bit", "unknown"):
        given = "the range 0 to 255" if settings.unit == "8-bit" else _window(settings.window)
        in_hu = settings.window if settings.window_unit == "HU" else DEFAULT_WINDOW
        yield f"For that set, {given} stood for {_window(in_hu)} in Hounsfield units"


def _ibsi(settings: Settings) -> Iterator[str]:
    yield (
        "Six families of the Image Biomarker Standardisation Initiative (IBSI) were computed "
        "without resampling, those of texture in 2-D and averaged over directions and slices"
    )
    if kept := settings.resegment:
        yield "They counted only values from {:g} to {:g}".format(*kept)
    if settings.bins:
        yield f"Their discretisation had a fixed number of {settings.bins} bins"
    elif settings.bin_width:
        start = f"{kept[0]:g}" if kept else "each region's minimum"
        yield f"Their discretisation had a fixed bin size of {settings.bin_width:g} from {start}"


_SETS = {"classic": _classic, "lung": _lung, "ibsi": _ibsi}
