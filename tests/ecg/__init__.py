"""A toy kind of data, to show that one package is all that it takes: ECG traces in text files."""

from medclf.core.catalog import StepEntry
from medclf.core.media import Medium

TRACES = Medium("ECG traces", (".ecg",))
STEPS = {"ecg": StepEntry("ecg.step:Beats", "ecg.step:Settings", "features", TRACES, sets=("ecg",))}
