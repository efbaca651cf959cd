"""Diagnostic functions as general forms, and temperatures as the fields of a calculator."""

from collections.abc import Sequence

import numpy as np

from medclf.learn import forms
from medclf.thermo.functions import Function
from medclf.thermo.sensors import EXAM_SIDES, OWN_SIDES, Sensors


def measuring(functions: Sequence[Function], sensors: Sensors) -> list[forms.Form]:
    """From °C to the values that `functions.measure` gives: each function on each side in turn."""
    role, count = dict(zip(EXAM_SIDES, OWN_SIDES, strict=True)), len(sensors.sites)
    sites = [(depth, role.get(side, side), point) for depth, side, point in sensors.sites]
    orders = [range(count), sensors.mirror().tolist()] if sensors.per_exam else [range(count)]
    layers: list[list[tuple[int, float]]] = []  # a term's layer at one of its points
    terms: list[tuple[str, list[int]]] = []
    differences: list[list] = []
    sizes = []
    for function in functions:
        for order in orders:
            column = dict(zip(sites, order, strict=True))
            signs = list(enumerate((1.0, -1.0)[: len(function.terms)], len(terms)))
            for term in function.terms:
                first = len(layers)
                layers += (
                    [(column[depth, side, point], weight) for depth, side, weight in term.weights()]
                    for point in term.points
                )
                terms.append((term.statistic, list(range(first, len(layers)))))
            sizes.append(("meanabs" if function.absolute else "mean", [len(differences)]))
            differences.append(signs)
    return [
        forms.Linear.of(100 * np.eye(count)),
        forms.Each("rint"),
        forms.Linear(layers, [0.0] * len(layers)),
        forms.Statistics(terms),
        forms.Linear(differences, [0.0] * len(differences)),
        forms.Each("rint"),
        forms.Statistics(sizes),
    ]


def fields_of(sensors: Sensors) -> list[forms.Field]:
    """A field for each temperature, grouped by depth and side."""
    organ, fields = sensors.organ, []
    sides = {"own": f"This {organ.name}", "other": f"The other {organ.name}"}
    sides |= {side: f"{side.capitalize()} {organ.name}" for side in EXAM_SIDES}
    for depth, side, point in sensors.sites:
        if side == "reference":
            label, group = sensors.reference_name(point), "Reference points"
        else:
            label, group = f"{point} {organ.names[point]}".strip(), sides[side]
        fields.append(forms.Field(label, f"{group}, {depth}", "°C", organ.plausible))
    return fields
