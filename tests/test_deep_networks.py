import itertools
import json
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

import medclf
from medclf.core import events
from medclf.core.errors import InputError, MedclfError, UsageError
from medclf.core.options import Options
from medclf.learn.state import pack, unpack

torch = pytest.importorskip("torch")

import timm  # noqa: E402
import torchvision  # noqa: E402

from medclf.deep import forecast, loop  # noqa: E402
from medclf.deep.classifiers import Cnn, Transfer  # noqa: E402
from medclf.deep.light import LightCnn  # noqa: E402
from medclf.learn.dfnn import Dfnn  # noqa: E402

ONE_CORE = Options(jobs=1)
SCRATCH = {"backbone": "test_resnet", "pretrained": False, "size": 32}
TINY = {
    "dfnn": Dfnn(hidden="16x16", epochs=40, batch=16, patience=0),
    "cnn": Cnn(size=32, depth=2, width=8, epochs=8, batch=8, rate=5e-3),
    "light-cnn": LightCnn(size=48, epochs=15, batch=8, views=1),
    "transfer": Transfer(**SCRATCH, epochs=6, batch=8, rate=3e-3),
}
Y = np.array(["plain", "spot"] * 64)
TRAIN, TEST = slice(48), slice(48, None)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Noise, with a bright square in the upper half of every second picture."""
    folder, rng = tmp_path_factory.mktemp("planted"), np.random.default_rng(0)
    for index, label in enumerate(Y):
        pixels = rng.integers(40, 140, (48, 48), dtype=np.uint8)
        row, column = rng.integers(4, 10), rng.integers(4, 32)
        pixels[row : row + 12, column : column + 12] += 110 * np.uint8(label == "spot")
        Image.fromarray(pixels).save(folder / f"{index:03}.png")
    return np.array(sorted(map(str, folder.iterdir())))


@pytest.fixture(scope="module")
def table():
    X = np.random.default_rng(0).normal(size=(len(Y), 6))
    X[Y == "spot", :2] += 3
    return X


@pytest.fixture(scope="module", params=TINY)
def fitted(request, files, table):
    X = table if request.param == "dfnn" else files
    return clone(TINY[request.param]).fit(X[TRAIN], Y[TRAIN], options=ONE_CORE), X


def small_cnn(**params):
    return Cnn(**{"size": 16, "depth": 1, "width": 4, "epochs": 4, "batch": 8} | params)


def same_weights(first, second):
    return all(np.array_equal(first.weights_[key], value) for key, value in second.weights_.items())


def test_each_network_learns_a_planted_pattern(fitted):
    model, X = fitted
    assert np.mean(model.predict(X[TEST]) == Y[TEST]) > 0.9
    assert model.history_["loss"][-1] < model.history_["loss"][0]


def test_each_network_is_at_chance_on_shuffled_labels(fitted):
    model, X = fitted
    y = np.random.default_rng(1).permutation(Y)
    shuffled = clone(model).fit(X[TRAIN], y[TRAIN], options=ONE_CORE)
    assert 0.3 < roc_auc_score(y[TEST], shuffled.predict_proba(X[TEST])[:, 1]) < 0.7


def test_a_stored_network_predicts_the_same_alone_or_in_company(fitted):
    model, X = fitted
    tree, arrays = pack(model)
    opened = unpack(json.loads(json.dumps(tree)), arrays).use(ONE_CORE)
    expected = model.predict_proba(X[:5])
    assert np.allclose(expected.sum(axis=1), 1)
    assert np.allclose(opened.predict_proba(X[3:5]), expected[3:], atol=1e-6)


def test_weights_that_do_not_fit_are_refused(fitted):
    model, X = fitted
    opened = unpack(*pack(model))
    opened.weights_.popitem()
    with pytest.raises(InputError, match="do not fit"):
        opened.predict(X[:1])


def test_describe_counts_parameters_and_multiply_adds(table):
    text = Dfnn(hidden="5x4", epochs=1).fit(table, Y).describe()
    assert f"Parameters: {7 * 5 + 6 * 4 + 5 * 2}," in text
    assert f"Multiply-adds: {6 * 5 + 5 * 4 + 4 * 2} " in text


def test_the_methods_give_the_settings_as_they_were_resolved(files, tmp_path):
    listing = tmp_path / "pictures.csv"
    pl.DataFrame({"path": files[:24], "label": Y[:24]}).write_csv(listing)
    params = {"size": 16, "depth": 1, "width": 2, "kind": "photo"}
    medclf.evaluate(listing, model="cnn", params=params, folds=2, output=tmp_path / "out", jobs=1)
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    for words in ("in photos", "lit field and resampled to 16x16", "rotate 180", "for 60 epoch"):
        assert words in page


def test_the_seed_decides_and_the_callers_random_state_is_left_alone(files):
    before = torch.get_rng_state()
    first, again, other = (
        small_cnn(random_state=seed).fit(files[:16], Y[:16], options=ONE_CORE) for seed in (1, 1, 2)
    )
    assert same_weights(first, again)
    assert not same_weights(first, other)
    assert torch.equal(before, torch.get_rng_state())


@contextmanager
def interrupted_after(samples):
    @contextmanager
    def display(title, total):
        done = []

        def advance(count):
            done.append(count)
            if title == "Training" and sum(done) > samples:
                raise KeyboardInterrupt

        yield advance

    token = events.display.set(display)
    with pytest.raises(KeyboardInterrupt):
        yield
    events.display.reset(token)


def test_a_resumed_training_equals_an_unbroken_one(files, tmp_path, caplog):
    caplog.set_level("INFO", "medclf")
    model, data = small_cnn(patience=3, validation=0.25), (files[:32], Y[:32])
    with interrupted_after(2 * 24):
        clone(model).fit(*data, options=ONE_CORE, workdir=tmp_path)
    assert [path.name for path in tmp_path.glob("*/*")] == ["epoch-000002.pt"]
    clone(model).fit(files[2:34], Y[:32], options=ONE_CORE, workdir=tmp_path)
    assert "Resuming" not in caplog.text  # other pictures are another training
    resumed = clone(model).fit(*data, options=ONE_CORE, workdir=tmp_path)
    assert "Resuming from the checkpoint of epoch 2" in caplog.text
    unbroken = model.fit(*data, options=ONE_CORE)
    assert same_weights(resumed, unbroken)
    assert resumed.history_ == unbroken.history_


def test_a_damaged_checkpoint_costs_only_its_epoch(table, tmp_path, caplog):
    model = Dfnn(hidden=4, epochs=3, keep_checkpoints=True)
    whole = clone(model).fit(table, Y, workdir=tmp_path)
    *earlier, last = sorted(tmp_path.glob("*/*"))
    last.write_bytes(last.read_bytes()[:300])
    assert same_weights(model.fit(table, Y, workdir=tmp_path), whole)
    assert len(earlier) == 2
    assert "damaged" in caplog.text


def test_early_stopping_sets_whole_patients_aside_and_keeps_the_best_epoch(table, monkeypatch):
    loops, run = [], loop.Loop.run
    monkeypatch.setattr(loop.Loop, "run", lambda self, to: (loops.append(self), run(self, to)))
    y, groups = np.random.default_rng(0).permutation(Y), np.arange(len(Y)) // 4
    model = Dfnn(hidden=64, optimiser="adam", rate=0.02, patience=3).fit(table, y, groups=groups)
    aside, losses = loops[0].set_aside, model.history_["validation_loss"]
    assert not set(groups[aside]) & set(groups[loops[0].trained])
    assert len(losses) == model.epoch_ + 3 < 300
    shares = model.predict_proba(table[aside])[np.arange(len(aside)), (y[aside] == "spot") * 1]
    assert -np.log(shares).mean() == pytest.approx(min(losses), abs=1e-5)


def test_finer_labels_are_learned_and_summed(files):
    finer = np.where(Y == "spot", "spot", np.resize(["a", "a", "b", "b"], len(Y)))
    model = small_cnn(epochs=1).fit(files[:16], Y[:16], subclasses=finer[:16], options=ONE_CORE)
    assert model.outputs_.tolist() == [0, 0, 1]
    assert model.predict_proba(model.probe()).sum(axis=1) == pytest.approx([1])


@pytest.mark.parametrize("sampling", ["root", "over", "under"])
def test_probabilities_are_for_the_true_shares_however_classes_were_drawn(sampling):
    X, y = np.ones((400, 1)), np.repeat(["common", "rare"], [360, 40])
    model = Dfnn(hidden=2, epochs=20, optimiser="adam", rate=0.02, schedule="cosine", patience=0)
    corrected, drawn = (
        model.set_params(sampling=sampling, correct=correct).fit(X, y).predict_proba(X[:1])[0, 1]
        for correct in (True, False)
    )
    assert corrected == pytest.approx(0.1, abs=0.02)
    assert drawn == pytest.approx(0.25 if sampling == "root" else 0.5, abs=0.04)


def test_a_long_training_says_early_how_long_it_will_take(table, monkeypatch, caplog):
    caplog.set_level("INFO", "medclf")
    model = Dfnn(hidden=2, epochs=30, batch=32, patience=0)
    model.fit(table, Y)
    assert "will take" not in caplog.text
    monkeypatch.setattr(forecast, "monotonic", itertools.count(0, 2).__next__)  # 2 s a step
    model.fit(table, Y)
    assert caplog.messages == ["This training will take about 4 minutes."]


@pytest.mark.parametrize("penalty", ["l1", "l2"])
def test_penalties_shrink_the_weights(table, penalty):
    free, held = (
        Dfnn(hidden=8, epochs=10, batch=8, patience=0, **{penalty: amount}).fit(table, Y)
        for amount in (0, 0.1)
    )
    assert np.abs(held.weights_["0.weight"]).sum() < 0.9 * np.abs(free.weights_["0.weight"]).sum()


def test_divergence_is_an_error_with_a_remedy(table):
    with pytest.raises(MedclfError, match="Lower --param rate"):
        Dfnn(activation="relu", optimiser="sgd", rate=100, batch=4).fit(table, Y)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (Cnn(epochs=0), "epochs"),
        (Cnn(batch=2.5), "whole number"),
        (Cnn(optimiser="lion"), "adamw"),
        (Cnn(size="64x"), "96x224"),
        (Cnn(size=8), "16 or more"),
        (LightCnn(size=32, plain=True), "48 or more"),
        (Cnn(kind="scalogram", augment="reflect"), "spoil a scalogram"),
        (Transfer(backbone="resnet_18"), "resnet18"),
        (Transfer(backbone="local-dir:somewhere"), "not a model of timm"),
        (Transfer(frozen=3), "frozen"),
    ],
)
def test_a_wrong_setting_is_named(files, model, words):
    with pytest.raises(UsageError, match=words):
        model.fit(files[:4], Y[:4])


@pytest.mark.parametrize("model", [Cnn(), LightCnn(), Dfnn()], ids=str)
def test_the_paper_presets_train(files, table, model):
    X = table if isinstance(model, Dfnn) else files
    model.set_params(**model.presets["paper"] | {"epochs": 1}).fit(X[:2], Y[:2], options=ONE_CORE)
    assert model.history_["rate"] == [model.rate]


@pytest.mark.parametrize("frozen", [0, 0.5, 1])
def test_a_file_of_weights_is_the_start_and_frozen_layers_keep_it(files, tmp_path, frozen):
    start = timm.create_model("test_resnet").state_dict()
    torch.save({"state_dict": start}, tmp_path / "mine.pth")
    model = Transfer(backbone="test_resnet", weights=str(tmp_path / "mine.pth"), frozen=frozen)
    model.set_params(size=32, epochs=2).fit(files[:8], Y[:8], options=ONE_CORE)
    names = ["conv1.0.weight", "bn1.running_mean", "layer4.0.downsample.1.weight"]
    kept = [np.array_equal(model.weights_[f"body.{name}"], start[name]) for name in names]
    assert kept == [frozen > 0, frozen > 0, frozen == 1]
    assert "mine" not in json.dumps(pack(model)[0])


@pytest.mark.parametrize("name", ["alexnet", "shufflenet_v2_x0_5"])
def test_torchvision_networks_load_their_published_file(files, monkeypatch, name):
    published, asked = torchvision.models.get_model(name).state_dict(), []

    def download(url, **options):
        asked.append(url)
        return published

    monkeypatch.setattr("torchvision.models._api.load_state_dict_from_url", download)
    model = Transfer(**Transfer.presets["paper"] | {"backbone": name, "epochs": 1, "frozen": 1})
    model.fit(files[:2], Y[:2], options=ONE_CORE)
    first = next(iter(published))
    assert np.array_equal(model.weights_[f"body.{first}"], published[first])
    assert [name[:7] in url for url in asked] == [True]


def test_a_file_without_the_right_weights_is_named(files, tmp_path):
    (tmp_path / "text.pth").write_text("no weights")
    torch.save(timm.create_model("test_vit").state_dict(), tmp_path / "other.pth")
    for name in ("text.pth", "other.pth", "missing.pth"):
        for backbone in ("test_resnet", "shufflenet_v2_x0_5"):
            with pytest.raises(InputError, match=name):
                Transfer(backbone=backbone, weights=str(tmp_path / name)).fit(files[:2], Y[:2])


@pytest.mark.parametrize("fitted", ["cnn", "light-cnn", "transfer"], indirect=True)
def test_the_network_looked_at_the_planted_pattern(fitted):
    model, X = fitted
    maps = np.array(list(model.looked_at(X[49:65:2], ["spot"] * 8)))
    upper, lower = np.split(maps, 2, axis=1)
    assert maps.max(axis=(1, 2)) == pytest.approx(1)
    assert upper.sum() > 1.5 * lower.sum()


@pytest.mark.parametrize("fitted", ["cnn", "light-cnn", "transfer"], indirect=True)
def test_only_a_picture_unlike_those_of_training_gets_a_caution(fitted, tmp_path):
    model, X = fitted
    stripes = np.indices((48, 48))[0] // 3 % 2 * 255
    Image.fromarray(stripes.astype(np.uint8)).save(tmp_path / "stripes.png")
    Image.new("L", (48, 48), 255).save(tmp_path / "blank.png")
    model.predict_proba(X[:2])  # what it saw last is not mistaken for these
    reasons, unfit = model.cautions(np.array([*map(str, tmp_path.iterdir()), *X[TEST]]))
    assert all("unlike the training pictures" in reason for reason in reasons[:2])
    assert unfit.tolist() == [True, True] + [False] * len(X[TEST])
    assert np.mean(reasons[2:] != "") < 0.05


@pytest.mark.parametrize("backbone", ["test_vit", "test_convnext"])
def test_other_families_of_backbone_train_and_explain(files, backbone):
    model = Transfer(backbone=backbone, pretrained=False, size="64x96", epochs=1)
    model.fit(files[:4], Y[:4], options=ONE_CORE)
    found = np.maximum(*model.looked_at(files[[0, 0]], ["plain", "spot"]))
    assert found.shape == (64, 96)
    assert found.min() < found.max() == 1


def test_mixing_keeps_each_input_and_its_target_in_the_same_shares():
    step = object.__new__(loop.Loop)
    step.settings, step.classes, step.teacher = Cnn(mix=1.0), np.arange(4), None
    inputs, targets = step._softened(torch.eye(4), torch.arange(4))
    torch.testing.assert_close(inputs, targets)
    assert 0.5 <= targets[0, 0] < 1


def test_a_teacher_sees_only_the_training_patients_and_changes_the_student(files, monkeypatch):
    seen, fit = [], Transfer.fit

    def from_scratch(self, X, y, **context):
        seen.extend(X)
        return fit(self.set_params(pretrained=False, epochs=1), X, y, **context)

    monkeypatch.setattr(Transfer, "fit", from_scratch)
    alone = LightCnn(size=32, width=4, epochs=1, batch=8, validation=0.25)
    taught = clone(alone).set_params(teacher="test_resnet")
    for model in (alone, taught):
        model.fit(files[TRAIN], Y[TRAIN], options=ONE_CORE)
    assert len(seen) == 36
    assert not same_weights(alone, taught)
