"""Fits FasterRisk for accuracy_scorecard.py, in an environment of its own.

It pins old versions of NumPy and scikit-learn. Each line of standard input names an .npz file with
`train`, `ill` and `test`; the answer is a line of JSON with the CPU seconds and the risks.
"""

import contextlib
import json
import sys
import time

import numpy as np
from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

for path in sys.stdin:
    arrays = np.load(path.strip())
    train, y = arrays["train"].astype(float), np.where(arrays["ill"], 1.0, -1.0)
    start = time.process_time()
    with contextlib.redirect_stdout(sys.stderr):
        optimizer = RiskScoreOptimizer(train, y, k=10)
        optimizer.optimize()
        card = RiskScoreClassifier(*optimizer.get_models(0))
    seconds = time.process_time() - start
    risks = card.predict_prob(arrays["test"].astype(float))
    print(json.dumps({"seconds": seconds, "risks": risks.tolist()}), flush=True)
