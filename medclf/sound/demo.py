"""The lung-sound demo: synthetic breathing goes to scalograms, a model and a verdict."""

from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from medclf.sound.synthetic import KINDS, SAMPLE_RATE, breathing

PATIENTS = 12


def make(folder: Path, seed: int) -> None:
    """Write `recordings/` with Audacity label files, and `new_recording.wav` without one."""
    rng = np.random.default_rng(seed)
    (folder / "recordings").mkdir(parents=True, exist_ok=True)
    for number in range(1, PATIENTS + 1):
        ailment = KINDS[number % len(KINDS)]
        sound, cycles = breathing(rng.permutation([ailment] * 5 + ["normal"] * 2).tolist(), rng)
        path = folder / "recordings" / f"synthetic_patient{number:02}.wav"
        soundfile.write(path, sound, SAMPLE_RATE)
        lines = (f"{start:.6f}\t{end:.6f}\t{kind}\n" for start, end, kind in cycles)
        path.with_suffix(".txt").write_text("".join(lines), "utf-8")
    sound, _ = breathing(["normal"] * 4 + ["wheeze"] * 3, rng)
    soundfile.write(folder / "new_recording.wav", sound, SAMPLE_RATE)


def run(folder: Path, jobs: Any) -> Any:
    """Draw the cycles, train a model on their features, and apply it to the new recording."""
    recordings, new = folder / "recordings", folder / "new_recording.wav"
    jobs.scalogram(
        recordings, output=folder / "scalograms", task="cycle", segments="events", plots=3
    )
    table = jobs.features(recordings, output=folder / "features.csv", sets="audio", task="abnormal")
    model = jobs.train(
        table.path, model="logistic", params={"C": 0.03}, output=folder / "model.medclf"
    )
    jobs.predict(model.path, new, output=folder / "predictions.csv", explain=True)
    return jobs.evaluate(model, output=folder / "report", folds=4)
