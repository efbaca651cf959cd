"""Thermometry of paired organs: diagnostic functions, and rules that a doctor can read."""

from medclf.core.catalog import Entry, StepEntry
from medclf.core.media import Medium

EXAMS = Medium("tables of exams")
STEPS = {
    "thermo": StepEntry(
        "medclf.thermo.steps:Functions",
        "medclf.thermo.settings:Settings",
        "features",
        EXAMS,
        sets=("thermo",),
    ),
    "exams": StepEntry("medclf.thermo.steps:Exams", "medclf.thermo.settings:Opening", None, EXAMS),
}
MODELS = {
    "thermo-rules": Entry(
        "medclf.thermo.two_stage_model:ThermoRules", "two-stage rule classifier", "exams"
    ),
    "thermo-score": Entry(
        "medclf.thermo.scorecard_model:ThermoScore", "scorecard of rules", "exams"
    ),
}
DEMOS = {
    "exams": Entry(
        "medclf.thermo.demo", "synthetic breast thermometry: rules that explain each verdict"
    )
}
