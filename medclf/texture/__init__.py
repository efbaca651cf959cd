"""Texture features of grey images and of masked regions in two or three dimensions."""

from medclf.core.catalog import Entry, StepEntry
from medclf.core.media import IMAGES

STEPS = {
    "texture": StepEntry(
        "medclf.texture.step:Texture",
        "medclf.texture.settings:Settings",
        "features",
        IMAGES,
        sets=("classic", "lung", "ibsi"),
    ),
    "radiomics": StepEntry(
        "medclf.texture.radiomics.step:Radiomics",
        "medclf.texture.radiomics.settings:Settings",
        "features",
        IMAGES,
        sets=("radiomics",),
    ),
}
DEMOS = {
    "patterns": Entry(
        "medclf.texture.demo",
        "synthetic CT patterns: texture features and a support vector machine",
    ),
    "nodules": Entry(
        "medclf.texture.radiomics.demo",
        "synthetic lung nodules: radiomics, ComBat and the lasso, tested on other patients",
    ),
}
