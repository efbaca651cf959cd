"""Which class is the disease, going by the classes' names."""

import re
from collections.abc import Sequence

REST = "rest"
LIKELIEST = "likeliest"  # as --threshold: none, so the likeliest class

_NORMAL = {
    "normal", "normals", "healthy", "health", "control", "controls", "ctrl", "ctl", "hc",
    "unaffected", "sano", "sana", "sain", "gesund", "норма", "здоров", "здорова", "здоровые",
}  # fmt: skip
_FAVOURABLE = {
    "benign", "negative", "neg", "absent", "absence", "none", "free", "alive", "live", "lived",
    "living", "survived", "survivor", "censored", "benigno", "negativo", "negativ",
}  # fmt: skip
_DISEASE = {
    "positive", "pos", "present", "presence", "abnormal", "unhealthy", "ill", "sick", "case",
    "cases", "patient", "patients", "affected", "event", "die", "died", "dead", "death", "deceased",
    "relapse", "positivo", "positiv", "enfermo", "malade", "krank", "болен", "больные", "рак",
}  # fmt: skip
_DISEASE_STEM = re.compile(
    r"cancer|tumou?r|malign|metasta|disease|disorder|patholog|infect|recurr|diabet|dement|covid"
    r"|pneumonia|sepsis|stroke|(oma|itis|osis|pathy)$"
)
_NEGATIONS = ("without", "not", "non", "no")
# Codes that tell only as a whole name, and only of two classes.
_NO = {"0", "0.0", "n", "no", "false", "-", "nein", "non", "não", "нет", "không"}
_YES = {"y", "yes", "true", "+", "ja", "oui", "si", "sí", "sim", "да", "có"}
_PAIRS = {("-1", "1"), ("f", "t"), ("b", "m")}  # the disease is second


def disease_class(classes: Sequence[str]) -> str | None:
    """Of two classes, the one whose name says disease or whose opposite's says health, if any.

    >>> disease_class(["ckd", "notckd"]), disease_class(["benign", "tumour"])
    ('ckd', 'tumour')
    >>> disease_class(["1", "2"]) is None
    True
    """
    for healthy, ill in (classes, classes[::-1]):
        one, other = healthy.casefold(), ill.casefold()
        denied = "".join(_words(one)) in {no + "".join(_words(other)) for no in _NEGATIONS}
        if (one, other) in _PAIRS or (denied and _leaning(other) >= 0):
            return ill
    first, second = (
        _leaning(name) + (name.casefold() in _YES) - (name.casefold() in _NO) for name in classes
    )
    return None if first == second else classes[second > first]


def positive_class(classes: Sequence[str], counts: Sequence[int]) -> str:
    """Of two classes the disease, or the rarer where the names do not tell."""
    return disease_class(classes) or classes[int(counts[1] <= counts[0])]


def healthy_class(classes: Sequence[str], positive: str | None = None) -> str | None:
    """The class that means no disease: opposite `positive`, or the only one that is named so.

    >>> healthy_class(["benign", "malignant", "normal"])
    'normal'
    """
    if len(classes) == 2 and (ill := positive or disease_class(classes)):
        return classes[classes[0] == ill]
    for says in (_says_normal, _says_no_disease):
        if named := [name for name in classes if says(name)]:
            return named[0] if len(named) == 1 else None
    return None


def _says_normal(name: str) -> bool:
    return _leaning(name) == -2 and len(_words(name)) <= 2  # not "normal pressure hydrocephalus"


def _says_no_disease(name: str) -> bool:
    """Among several classes, "benign keratosis" and "non-chronic" are diseases too."""
    first, *rest = _words(name) or [""]
    if first == "non":
        return _leaning(" ".join(rest)) > 0
    return first == "no" or (_leaning(name) < 0 and not rest)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _leaning(name: str) -> int:
    """-2 for a name of health, -1 for a favourable one, 1 for one of disease, 0 for neither."""
    words = _words(name)
    for no in _NEGATIONS:
        if words and words[0].startswith(no) and words[0] not in _NORMAL:
            rest = " ".join([words[0].removeprefix(no), *words[1:]]).strip()
            # Without a space, only a known word is taken to be denied: "nodule" denies nothing.
            if rest and (words[0] == no or _is_word(rest.split()[0])):
                return 1 if _leaning(rest) < 0 else -1
    for known, leaning in ((_NORMAL, -2), (_FAVOURABLE, -1)):
        if known.intersection(words):
            return leaning
    return int(any(word in _DISEASE or _DISEASE_STEM.search(word) for word in words))


def _is_word(word: str) -> bool:
    return word in _NORMAL | _FAVOURABLE | _DISEASE or bool(_DISEASE_STEM.match(word))
