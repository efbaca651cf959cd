"""Training, resuming and predicting on a GPU, against the CPU. Skipped where there is none."""

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone

from medclf.core.options import Options
from medclf.learn.state import pack, unpack

torch = pytest.importorskip("torch")

from medclf.deep.cache import Decoder  # noqa: E402
from medclf.deep.classifiers import Cnn, Transfer  # noqa: E402
from medclf.deep.devices import pick_device  # noqa: E402
from medclf.deep.embedding import Embedder  # noqa: E402
from medclf.deep.light import LightCnn  # noqa: E402
from medclf.learn.dfnn import Dfnn  # noqa: E402

pytestmark = pytest.mark.skipif(pick_device(None).type == "cpu", reason="needs a GPU")

GPU, CPU = Options(jobs=1), Options(jobs=1, device="cpu")
Y = np.array(["pale", "dark"] * 32)
MODELS = [
    Dfnn(hidden=16, epochs=30, batch=8, patience=0),
    Cnn(size=32, depth=2, width=8, epochs=8, batch=8, validation=0.2),
    LightCnn(size=32, width=8, epochs=8, batch=8, mix=0.2),
    Transfer(backbone="test_convnext", pretrained=False, size=32, epochs=8, batch=8, rate=1e-3),
]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for index, label in enumerate(Y):
        pixels = rng.integers(0, 40, (48, 48, 3)) + np.array([200, 160, 140])
        pixels[12:36, 12:36] -= 120 * (label == "dark")
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index:02}.png")
    return np.array(sorted(map(str, folder.iterdir())))


@pytest.mark.parametrize("precision", ["mixed", "float32"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_training_resumes_and_its_model_answers_alike_on_the_cpu(
    model, precision, photos, tmp_path, caplog
):
    caplog.set_level("INFO", "medclf")
    table = np.random.default_rng(0).normal(size=(len(Y), 4)) + 3 * (Y == "dark")[:, None]
    X = table if isinstance(model, Dfnn) else photos
    model = clone(model).set_params(precision=precision, keep_checkpoints=True)
    unbroken = clone(model).fit(X, Y, options=GPU, workdir=tmp_path).predict_proba(X)
    for checkpoint in sorted(tmp_path.glob("*/*"))[4:]:
        checkpoint.unlink()
    resumed = model.fit(X, Y, options=GPU, workdir=tmp_path).predict_proba(X)
    assert "Resuming from the checkpoint of epoch 4" in caplog.text
    assert np.mean(model.predict(X) == Y) > 0.9
    assert resumed == pytest.approx(unbroken, abs=0.05)  # a GPU sums in no fixed order
    on_cpu = unpack(*pack(model)).use(CPU).predict_proba(X)
    assert on_cpu == pytest.approx(resumed, abs=0.05 if precision == "mixed" else 1e-4)
    if not isinstance(model, Dfnn):
        assert next(model.looked_at(X[1:2], ["dark"])).shape == (32, 32)


def test_embeddings_are_those_of_the_cpu(photos, tmp_path):
    import timm

    torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.pth")
    decoder = Decoder("photo", (64, 64))
    on_gpu, on_cpu = (
        Embedder("test_resnet", decoder, Options(device=device, weights=tmp_path / "weights.pth"))(
            decoder.several(photos[:4])
        )
        for device in (None, "cpu")
    )
    assert on_gpu == pytest.approx(on_cpu, abs=1e-5 * float(np.abs(on_cpu).max()))
