"""Photos, and any other pictures that a network reads whole."""

from medclf.core.catalog import Entry, StepEntry
from medclf.core.media import IMAGES

STEPS = {
    "embedding": StepEntry(
        "medclf.photo.embedding:Embedding",
        "medclf.photo.settings:Settings",
        "features",
        IMAGES,
        sets=("embedding",),
    ),
    "pictures": StepEntry(
        "medclf.photo.step:Pictures", "medclf.photo.settings:Opening", None, IMAGES
    ),
}
MODELS = {
    name: Entry(f"medclf.deep.{target}", summary, "pictures", takes_all_cores=True)
    for name, target, summary in (
        ("cnn", "classifiers:Cnn", "convolutional network"),
        ("light-cnn", "light:LightCnn", "light convolutional network"),
        ("transfer", "classifiers:Transfer", "pretrained network, adapted"),
    )
}
DEMOS = {"photos": Entry("medclf.photo.demo", "synthetic skin photos: a small network")}
