#!/usr/bin/env bash
# A radiomics study: from scans and masks to a score on other patients. The data is synthetic.
set -euo pipefail

medclf demo demo --only nodules --data-only
cd demo/nodules

# A row for each nodule, measured again in a perturbed mask. Check features.overlay.html.
medclf features scans --mask masks --labels labels.csv --set radiomics --perturb --overlay

# Keep what survives the perturbation, harmonise the two sites, and let the lasso choose.
medclf evaluate features.csv --model lasso --reduce none,icc+combat:site+uncorrelated --folds 5
medclf train features.csv --model lasso --reduce icc+combat:site+uncorrelated
medclf describe model.medclf

# The model measures new scans as it measured its own. The report sets it beside volume alone.
medclf evaluate model.medclf other/scans --mask other/masks --labels other/labels.csv -o other/report
