"""Time PyRadiomics and Nyxus on an array of patches in HU; prints seconds a patch as JSON.

Runs in an environment of its own, as PyRadiomics needs an older Python and NumPy 1.
Both get their input in memory, one thread, 32 bins and the families that `ibsi` has.
"""

import json
import sys

import numpy as np
import SimpleITK
from harness import best_time
from nyxus import Nyxus
from radiomics import featureextractor, logger


def pyradiomics(patches):
    logger.setLevel("ERROR")
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    extractor = featureextractor.RadiomicsFeatureExtractor(
        binCount=32, force2D=True, additionalInfo=False
    )
    extractor.disableAllFeatures()
    for family in ("firstorder", "glrlm", "glszm", "ngtdm"):
        extractor.enableFeatureClassByName(family)
    glcm = featureextractor.getFeatureClasses()["glcm"].getFeatureNames()
    shared = [name for name, retired in glcm.items() if not retired and name != "MCC"]
    extractor.enableFeaturesByName(glcm=shared)
    # It refuses a mask without background, so both get a frame.
    mask = SimpleITK.GetImageFromArray(np.pad(np.ones_like(patches[0], np.uint8), 1)[None])
    images = [SimpleITK.GetImageFromArray(np.pad(patch, 1)[None]) for patch in patches]
    return best_time(lambda: [extractor.execute(image, mask) for image in images], 2) / len(patches)


def nyxus(patches):
    families = ["INTENSITY", "GLCM", "GLRLM", "GLSZM", "NGTDM"]
    extractor = Nyxus(
        [f"*ALL_{family}*" for family in families], coarse_gray_depth=-32, n_feature_calc_threads=1
    )
    images = (patches - patches.min() + 1).astype(np.uint32)  # it takes positive values only
    masks = np.ones_like(images)
    return best_time(lambda: extractor.featurize(images, masks), 2) / len(patches)


if __name__ == "__main__":
    crops = np.load(sys.argv[1])
    print(json.dumps({"PyRadiomics": pyradiomics(crops[:60]), "Nyxus": nyxus(crops[:200])}))
