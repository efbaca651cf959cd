"""Chest CT: finding the lungs, cutting scans into tiles, and mapping a model over a scan."""

from medclf.core.catalog import Entry, StepEntry
from medclf.core.media import IMAGES

SCANS = IMAGES._replace(name="scans")
STEPS = {
    "rois": StepEntry("medclf.ct.step:Rois", "medclf.ct.settings:Tiling", "rois", SCANS, IMAGES),
    "map": StepEntry("medclf.ct.maps:Maps", "medclf.ct.settings:Mapping", "predict", SCANS),
}
DEMOS = {
    "scans": Entry(
        "medclf.ct.demo", "synthetic chest scans: tiles, a model, and a map over a new scan"
    )
}
