"""Time Pictologics or PyRadiomics from files to a written table; prints the seconds.

    python radiomics_volume_peers.py PEER REPEATS TASK=CASES.csv...

Runs in an environment of the peer's own. Both get one thread, 32 bins and the families that
`--set radiomics` has, as far as they have them. CASES.csv has the columns Image and Mask.
"""

import csv
import os
import sys
from functools import partial
from pathlib import Path

from harness import best_and_cpu_time

SPACING = {"plain": None, "resampled": 1.0, "filtered": 1.0}  # mm
SIGMA, WAVELET = 2.0, "coif1"
BANDS = ("LLL", "LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH")


def pictologics(task):
    # Its warm-up compiles every filter that it has. Without it, the first case compiles those used.
    os.environ |= {"PICTOLOGICS_DISABLE_WARMUP": "1", "PICTOLOGICS_NUM_THREADS": "1"}
    from pictologics import RadiomicsPipeline, format_results

    def step(name, **params):
        return {"step": name, "params": params}

    def measure(*families):
        return [
            step("discretise", method="FBN", n_bins=32),
            step("extract_features", families=["intensity", "histogram", "texture", *families]),
        ]

    pipeline, first = RadiomicsPipeline(load_standard=False), []
    if SPACING[task]:
        first = [step("resample", new_spacing=(SPACING[task],) * 3, interpolation="linear")]
    pipeline.add_config("original", first + measure("ivh", "morphology"))
    if task == "filtered":
        log = step("filter", type="log", sigma_mm=SIGMA, truncate=4.0, boundary="mirror")
        pipeline.add_config("log", [*first, log, *measure("ivh")])
        for band in BANDS:
            wavelet = step(
                "filter",
                type="wavelet",
                wavelet=WAVELET,
                level=1,
                decomposition=band,
                boundary="mirror",
            )
            pipeline.add_config(band, [*first, wavelet, *measure("ivh")])
    return lambda image, mask: format_results(pipeline.run(image, mask), fmt="wide")


def pyradiomics(task):
    import SimpleITK
    from radiomics import featureextractor, logger

    logger.setLevel("ERROR")
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    extractor = featureextractor.RadiomicsFeatureExtractor(
        binCount=32,
        additionalInfo=False,
        resampledPixelSpacing=SPACING[task] and [SPACING[task]] * 3,
        interpolator="sitkLinear",
        geometryTolerance=1e-3,
    )
    glcm = featureextractor.getFeatureClasses()["glcm"].getFeatureNames()
    extractor.enableFeaturesByName(glcm=[n for n, gone in glcm.items() if not gone and n != "MCC"])
    if task == "filtered":
        extractor.enableImageTypes(LoG={"sigma": [SIGMA]}, Wavelet={"wavelet": WAVELET})
    return extractor.execute


def write_table(extract, cases, path):
    rows = [extract(case["Image"], case["Mask"]) for case in cases]
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        table.writeheader()
        table.writerows(rows)


if __name__ == "__main__":
    peer, repeats, *jobs = sys.argv[1:]
    for task, _, listed in (job.partition("=") for job in jobs):
        with Path(listed).open(newline="") as file:
            cases = list(csv.DictReader(file))
        extract = {"pictologics": pictologics, "pyradiomics": pyradiomics}[peer](task)
        work = partial(write_table, extract, path=Path(listed).with_suffix(f".{peer}.{task}.csv"))
        work(cases[:2])
        print(*best_and_cpu_time(partial(work, cases), int(repeats)), flush=True)
