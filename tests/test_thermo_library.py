"""Layouts, headers and the generated functions."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from medclf.core.errors import InputError
from medclf.thermo.functions import MISSING, OPEN, Phrase, measure
from medclf.thermo.library import library
from medclf.thermo.organ import Organ
from medclf.thermo.sensors import Sensors, recognise
from medclf.thermo.synthetic import synthetic_exams

BREAST = Sensors.complete(Organ.of("breast"))
LEGS = Sensors.complete(Organ.of("legs"))
RUSSIAN = [f"{point}{depth}" for depth in ("ртм", "ик") for point in range(9)]


def by_formula(formula, sensors, row, own, other):
    """Read a printed formula as Python."""
    temperature = dict(zip(sensors.sites, row, strict=True))
    sets = {"all": sensors.organ.body, "ring": sensors.organ.ring, "refs": sensors.references}

    def layers(side):
        def depth(name):
            return lambda label: np.array(
                [
                    temperature[name, "reference" if point.startswith("ref") else side, point]
                    for point in sets.get(label, label.split(","))
                ]
            )

        deep, skin = depth("deep"), depth("skin")
        return {
            "deep": deep,
            "skin": skin,
            "gradient": lambda label: deep(label) - skin(label),
            "both": lambda label: (deep(label) + skin(label)) / 2,
        }

    names = layers(own) | {
        "other": SimpleNamespace(**layers(other)),
        "mean": np.mean,
        "sd": np.std,
        "range": np.ptp,
        "rms": lambda x: np.sqrt(np.mean(x**2)),
        "meanabs": lambda x: np.mean(np.abs(x)),
        "roughness": lambda x: np.sqrt(np.mean(np.diff(x, append=x[0]) ** 2)),
    }
    return np.ravel(eval(re.sub(r"\[(.*?)\]", r"('\1')", formula), names))[0]


@pytest.mark.parametrize("sensors", [BREAST, LEGS], ids=["breast", "legs"])
def test_every_value_is_what_its_printed_formula_says(sensors):
    row = synthetic_exams(sensors, 1, seed=3, share=1).X[0]
    functions = library(sensors)
    values = measure(functions, sensors, row[None])[:, :, 0] / 100
    for function, (right, left) in zip(functions, values, strict=True):
        for value, sides in ((right, ("right", "left")), (left, ("left", "right"))):
            assert abs(value - by_formula(function.formula, sensors, row, *sides)) < 0.00501
        if function.swapped:
            assert left == {"same": right, "negated": -right}[function.swapped]


def test_the_breast_has_about_900_distinct_functions_in_five_groups():
    functions = library(BREAST)
    assert 850 <= len(functions) <= 950
    assert len({function.group for function in functions}) == 5
    for key in (lambda f: f.name, lambda f: f.formula, lambda f: f.phrase):
        assert len(set(map(key, functions))) == len(functions)


def test_a_function_reads_as_a_sentence():
    function = next(f for f in library(BREAST) if f.formula == "deep[0] - mean(deep[6,7,8])")
    sentence = function.phrase.say(function.phrase.amount(160))
    assert sentence == "the nipple is 1.6 °C warmer than the outer sector (6 to 8), deep"


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [
        (80, OPEN, "at least 0.8 °C warmer"),
        (-80, OPEN, "no more than 0.8 °C cooler"),
        (0, OPEN, "no cooler"),
        (-OPEN, 85, "no more than 0.85 °C warmer"),
        (-OPEN, -80, "at least 0.8 °C cooler"),
        (-OPEN, 0, "no warmer"),
        (-20, 50, "between 0.2 °C cooler and 0.5 °C warmer"),
    ],
)
def test_limits_in_words(low, high, words):
    assert Phrase("", "", ("warmer", "cooler")).limits(low, high) == words


def test_a_hot_point_is_called_warmer_whichever_way_the_formula_subtracts():
    row = np.full((1, len(BREAST.sites)), 34.0)
    row[0, BREAST.sites.index(("deep", "right", "3"))] = 35.8
    about = [f for f in library(BREAST) if f.phrase.before == "the inner point (3) is"]
    about = [f for f in about if f.name.startswith("deep")]
    values = measure(about, BREAST, row)[:, 0, 0]
    assert values.min() < 0 < values.max()
    assert all(
        f.phrase.amount(int(v)).endswith("warmer") for f, v in zip(about, values, strict=True)
    )


def test_legs_have_no_sectors_and_no_centre():
    functions = library(LEGS)
    assert {f.group for f in functions} == {"asymmetry", "spread", "gradient", "second difference"}
    assert not any("sector" in f.phrase.before + f.phrase.after for f in functions)


def test_one_breast_a_row_allows_only_its_own_functions():
    sensors = recognise(RUSSIAN, BREAST.organ).sensors
    assert sensors.sides == ("own",)
    assert {side for f in library(sensors) for _, side, _ in f.sites} == {"own"}


@pytest.mark.parametrize("bad", [np.nan, 3.0, 345.0])
def test_exactly_the_functions_that_need_a_missing_point_are_missing(bad):
    X = synthetic_exams(BREAST, 1, seed=0).X
    X[0, BREAST.sites.index(("skin", "left", "4"))] = bad
    functions = library(BREAST)
    values = measure(functions, BREAST, X)[:, :, 0]
    for seen, role in enumerate(("other", "own")):
        needs = [("skin", role, "4") in function.sites for function in functions]
        assert (values[:, seen] == MISSING).tolist() == needs


def test_values_do_not_depend_on_the_other_rows():
    X = synthetic_exams(BREAST, 50, seed=0).X
    together = measure(library(BREAST), BREAST, X)
    assert np.array_equal(together[:, :, 7:8], measure(library(BREAST), BREAST, X[7:8]))


def test_t1_is_another_point_in_each_convention():
    first = recognise(["R0", "L0", "T0", "T1"], BREAST.organ).position
    second = recognise(["r0_INT", " L0 int (°C)", "T1 int", "T2 int"], BREAST.organ).position
    assert first == second
    assert first["deep", "reference", "ref2"] == 3


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        (["R0", "L0", "R1", "T1", "T2 int"], "mix two conventions"),
        (["R0", "r0 "], "same temperature"),
        (["age", "weight"], "'R0' and 'Skin R0'"),
    ],
)
def test_doubtful_headers_are_refused(headers, cause):
    with pytest.raises(InputError, match=cause):
        recognise(headers, BREAST.organ)


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ({"points": []}, "list the points"),
        ({"points": list(range(41))}, "at most 40"),
        ({"points": ["a b"]}, "another id"),
        ({"points": {"1": {"at": [0]}}}, "two numbers"),
        ({"ring": [1, 2, 9]}, "add 9"),
        ({"ring": [1, 2]}, "3 points"),
        ({"centre": 1, "ring": [1, 2, 3]}, "once"),
        ({"plausible": [90, 110]}, "plausible"),
        ({"center": 1}, "not center"),
        ({"name": None}, "name"),
        ({"headers": [{"deep": "D", "skin": "S"}]}, "{point}"),
    ],
)
def test_a_faulty_layout_names_its_fault(change, remedy):
    with pytest.raises(InputError, match=re.escape(remedy)):
        Organ.of({"name": "hand", "points": [1, 2, 3]} | change)
