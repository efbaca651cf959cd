#!/usr/bin/env bash
# From recordings with Audacity labels to scalograms, a score by patient, and a verdict on a new
# recording. The data is synthetic; the folder of ICBHI or SPRSound can stand in its place.
set -euo pipefail

medclf demo demo --only sounds --data-only

# A picture of each breathing cycle, and figures of three in scalograms/plots/.
medclf scalogram demo/sounds/recordings --task cycle --segments events --plots 3

# Normal against abnormal cycles without a network, scored by cycle, recording and patient.
medclf features demo/sounds/recordings --set audio --task abnormal |
    medclf train --model logistic --param C=0.03 | medclf evaluate --folds 4

# The new recording has no labels, so a window slides over it. Beside predictions.csv there is
# predictions_by_recording.csv, and a timeline to listen to in predictions-explained/.
medclf predict model.medclf demo/sounds/new_recording.wav --explain
