"""Time to an AUC of 0.92 on held-out lesions: `transfer` against a plain fine-tuning loop.

MEDCLF_DATA=... python benchmarks/time_to_auc.py quick plain [--seed N] [--weights FILE]

Both start from the same ConvNeXt-T, learn all diagnoses from the same photos, and have the same
threads and precision. The plain loop trains every layer at 224x224 with AdamW at 0.0001. It is
scored four times an epoch, off the clock, and stops when it first reaches the aim; on one core an
epoch takes over half an hour. `quick` and `default` run to their end and are scored once. The
score is that of the held-out melanomas and 400 other lesions.
"""

import argparse
import itertools
import logging

import numpy as np
import timm
import torch
from accuracy_melanoma import melanomas_and, photo_sets
from plain_loop import DEVICE, batches, now, step
from sklearn.metrics import roc_auc_score

from medclf.core import allocator
from medclf.core.options import Options
from medclf.deep.backbones import DEFAULT_BACKBONE
from medclf.deep.classifiers import Transfer

AIM, MOST_EPOCHS, BATCH, SIZE = 0.92, 8, 32, (224, 224)


def plain(known, unseen, given):
    torch.manual_seed(given.seed)
    labels, targets = np.unique(known["label"].to_numpy(), return_inverse=True)
    start, ill = now(), (unseen["label"] == "mel").to_numpy()
    network = timm.create_model(DEFAULT_BACKBONE, pretrained=not given.weights, num_classes=7)
    if given.weights:
        body = timm.models.load_state_dict(given.weights)
        network.load_state_dict({k: v for k, v in body.items() if ".fc." not in k}, strict=False)
    optimiser = torch.optim.AdamW(network.to(DEVICE).parameters(), 1e-4)
    loader = batches(known["path"].to_list(), targets, SIZE, BATCH, training=True)
    tested = batches(unseen["path"].to_list(), ill.astype(int), SIZE, BATCH, training=False)
    for number, (x, y) in enumerate(itertools.chain(*[loader] * MOST_EPOCHS), 1):
        step(network.train(), optimiser, x, y, bfloat16=given.bfloat16)
        if number % (len(loader) // 4) == 0:
            paused = now()
            with torch.no_grad():
                shares = torch.cat([network.eval()(x.to(DEVICE)).softmax(1) for x, _ in tested])
            auc = roc_auc_score(ill, shares[:, list(labels).index("mel")].cpu())
            start += now() - paused
            print(f"plain: AUC {auc:.3f} after {number * BATCH:,} photos, {now() - start:.0f} s")
            if auc >= AIM:
                return


def ours(preset, known, unseen, given):
    precision = "mixed" if given.bfloat16 else "float32"
    model = Transfer(**Transfer.presets.get(preset, {}), precision=precision, weights=given.weights)
    labels, start = known["label"].to_numpy(), now()
    model.set_params(random_state=given.seed).fit(
        known["path"], labels == "mel", subclasses=labels, options=Options(jobs=given.jobs)
    )
    seconds, photos = now() - start, model.epoch_ * len(known)
    auc = roc_auc_score(unseen["label"] == "mel", model.predict_proba(unseen["path"])[:, 1])
    print(f"{preset}: AUC {auc:.3f} after {photos:,} photos, {seconds:.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("sides", nargs="+", choices=["plain", "quick", "default"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=torch.get_num_threads())
    parser.add_argument("--bfloat16", action="store_true")
    parser.add_argument("--weights")
    given, sets = parser.parse_args(), photo_sets()
    logging.disable()
    allocator.allow_tuning()  # as the command line does
    torch.set_num_threads(given.jobs)
    torch.backends.cudnn.allow_tf32 = False
    unseen = melanomas_and(400, sets["ham10000"])
    for side in given.sides:
        if side == "plain":
            plain(sets["known"], unseen, given)
        else:
            ours(side, sets["known"], unseen, given)
