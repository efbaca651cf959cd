"""Texture features of grey images and of their masked regions."""

from medclf.core.catalog import Entry, StepEntry
from medclf.core.media import IMAGES

STEPS = {
    "texture": StepEntry(
        "medclf.texture.step:Texture",
        "medclf.texture.settings:Settings",
        "features",
        IMAGES,
        sets=("classic", "lung", "ibsi"),
    )
}
DEMOS = {
    "patterns": Entry(
        "medclf.texture.demo",
        "synthetic CT patterns: texture features and a support vector machine",
    )
}
