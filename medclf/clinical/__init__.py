"""Clinical tables. They need no step, since shared code reads tables."""

from medclf.core.catalog import Entry

DEMOS = {
    "table": Entry(
        "medclf.clinical.demo", "a real table of breast cytology: reducers and a decision tree"
    )
}
