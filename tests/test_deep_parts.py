import copy
import os

import numpy as np
import pytest
from PIL import Image

from medclf.core.errors import InputError, UsageError
from medclf.io.scalograms import COLOUR_MAPS, encode

torch = pytest.importorskip("torch")

from medclf.deep import augment, devices  # noqa: E402
from medclf.deep.cache import Cache, Decoder  # noqa: E402
from medclf.deep.depthwise import speed_up_depthwise  # noqa: E402
from medclf.deep.framing import framed  # noqa: E402
from medclf.deep.light import published_cnn  # noqa: E402
from medclf.deep.pictures import KINDS, Pictures  # noqa: E402
from medclf.deep.pointwise import speed_up_pointwise  # noqa: E402
from medclf.deep.sampling import SAMPLINGS, epoch_batches  # noqa: E402
from medclf.deep.training import Training  # noqa: E402
from medclf.io.pictures import picture_kind  # noqa: E402

TARGETS = np.repeat([0, 1, 2], [64, 16, 4])
CLASSES = np.arange(3)


def noise(*shape):
    torch.manual_seed(0)
    return torch.rand(*shape)


def test_light_cnn_has_the_published_size():
    network = published_cnn((224, 224), 6, dropout=0.6)
    convolutions = (75 + 1) * 64 + (576 + 1) * 64 + (576 + 1) * 96 + (864 + 1) * 96
    dense = 13825 * 256 + 257 * 128 + 129 * 64 + 65 * 32 + 33 * 16 + 17 * 8 + 9 * 6
    count = sum(parameter.numel() for parameter in network.parameters())
    assert count == convolutions + 2 * 320 + dense
    assert count == pytest.approx(3.76e6, rel=0.002)
    shares = [layer.p for layer in network.body if isinstance(layer, torch.nn.Dropout)]
    assert shares == pytest.approx([0.6, 0.3, 0.15, 0.075, 0.0325, 0])


@pytest.mark.parametrize(("side", "size", "bias"), [(7, (9, 14), True), (5, (2, 3), False)])
def test_the_quick_depthwise_gradient_is_torchs(side, size, bias):
    plain = torch.nn.Conv2d(6, 6, side, padding=side // 2, groups=6, bias=bias)
    quick = copy.deepcopy(plain)
    speed_up_depthwise(quick)
    assert "forward" in vars(quick)
    x = noise(3, 6, *size).contiguous(memory_format=torch.channels_last).requires_grad_()
    found, expected = (
        torch.autograd.grad(layer(x).sin().sum(), [x, *layer.parameters()])
        for layer in (quick, plain)
    )
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("shape", "bias"), [((3, 5, 4, 6), True), ((1, 1, 1, 6), False)])
def test_a_dense_layer_as_a_convolution_is_torchs(shape, bias):
    plain = torch.nn.Sequential(torch.nn.Linear(6, 9, bias=bias), torch.nn.ReLU(inplace=True))
    quick = copy.deepcopy(plain)
    speed_up_pointwise(quick)
    x = noise(*shape).transpose(1, 2).requires_grad_()
    assert "Pointwise" in quick[0](x).grad_fn.name()
    found, expected = (
        (y := layer(x), *torch.autograd.grad(y.sin().sum(), [x, *layer.parameters()]))
        for layer in (quick, plain)
    )
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("sampling", "counts"),
    [
        ("none", [64, 16, 4]),
        ("root", [48, 24, 12]),
        ("over", [64, 64, 64]),
        ("under", [4, 4, 4]),
        ("batches", [28, 28, 28]),
    ],
)
def test_an_epoch_draws_its_share_of_each_class(sampling, counts):
    rows = epoch_batches(TARGETS, CLASSES, sampling, 6, epoch=3, seed=1)
    assert np.bincount(TARGETS[rows.ravel()]).tolist() == counts


def test_a_class_keeps_its_share_however_finely_the_other_is_labelled():
    targets = np.repeat([0, 1, 2], [40, 128, 32])
    rows = epoch_batches(targets, np.array([0, 1, 1]), "root", 2, epoch=0, seed=0)
    assert np.bincount(targets[rows.ravel()]) == pytest.approx([200 / 3, 800 / 9, 400 / 9], abs=1)


def test_balanced_batches_hold_each_class_equally():
    for rows in epoch_batches(TARGETS, CLASSES, "batches", 6, epoch=0, seed=0):
        assert np.bincount(TARGETS[rows]).tolist() == [2, 2, 2]


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_no_sample_is_drawn_again_before_the_rest_of_its_class(sampling):
    rows = np.concatenate(
        [epoch_batches(TARGETS, CLASSES, sampling, 6, epoch=e, seed=2) for e in range(5)]
    )
    drawn = np.bincount(rows.ravel(), minlength=len(TARGETS))
    assert all(np.ptp(drawn[label == TARGETS]) <= 1 for label in range(3))


def test_the_rate_steps_down_or_follows_the_cosine():
    shares = [Training(step=2).rate_share(epoch, 0.5) for epoch in range(5)]
    assert shares == pytest.approx([1, 1, 0.1, 0.1, 0.01])
    assert [Training().rate_share(0, done) for done in (0, 0.5, 1)] == pytest.approx([0, 0.5, 0])


@pytest.mark.parametrize(("name", "change"), (augment.MOVES | augment.PAINTS).items())
def test_each_augmentation_acts_and_stays_in_range(name, change):
    x = noise(32, 3, 12, 16)
    changed = augment.augment(x.clone(), {name: change.usual}, (12, 16))
    assert changed.shape == x.shape
    assert 0 <= changed.min() <= changed.max() <= 1
    assert (changed - x).abs().max() > 0.05
    if name != "colourmap":
        torch.testing.assert_close(augment.augment(x, {name: 0}, (12, 16)), x, atol=1e-4, rtol=0)


def test_reflection_gives_the_four_flips():
    x = noise(1, 1, 8, 8)
    flips = [x, x.flip(2), x.flip(3), x.flip(2, 3)]
    reflected = augment.augment(x.repeat(40, 1, 1, 1), {"reflect": 0.5}, (8, 8))
    matches = torch.stack([(reflected - flip).abs().amax((1, 2, 3)) < 1e-5 for flip in flips])
    assert matches.any(0).all()
    assert matches.any(1).all()


def test_nothing_allowed_on_a_scalogram_moves_a_frequency():
    tone = torch.zeros(50, 1, 32, 32)
    tone[:, :, 5] = 0.8
    kind = KINDS["scalogram"]
    names = (augment.MOVES | augment.PAINTS).keys() - {*kind.forbidden, "mask", "colourmap"}
    changed = augment.augment(tone, augment.parse_augment(sorted(names)), (32, 32))
    for x in (changed, *(view(tone) for view in kind.views)):
        assert (x.mean(3).argmax(2) == 5).all()


def test_colour_maps_are_those_of_the_scalogram_files():
    levels = np.arange(256).reshape(16, 16)
    x = torch.tensor(levels / 255).float().expand(4, 1, 16, 16)
    drawn = (augment.coloured(x, torch.arange(4)) * 255).round().permute(0, 2, 3, 1)
    assert np.array_equal(drawn, [COLOUR_MAPS[name][levels] for name in augment.TRAINING_MAPS])


def test_colour_constancy_takes_out_a_cast():
    grey = noise(2, 1, 16, 16).repeat(1, 3, 1, 1) / 2
    mended = augment.colour_constancy(grey * torch.tensor([1.2, 0.9, 0.6]).view(3, 1, 1))
    torch.testing.assert_close(mended, grey * (2.61 / 3) ** 0.5)
    assert not augment.colour_constancy(torch.zeros(1, 3, 8, 8)).any()


@pytest.mark.parametrize("text", ["spin", "rotate:much", "rotate:400", "rotate:-3"])
def test_a_wrong_augmentation_is_named(text):
    with pytest.raises(UsageError, match="augment"):
        augment.parse_augment(text)


def test_pictures_grow_to_their_full_size():
    pictures = Pictures(
        pixels=np.zeros((1, 227, 227, 3), np.uint8),
        slots=np.array([0]),
        decoder=Decoder("photo", (227, 227)),
        device=torch.device("cpu"),
        start_size=0.6,
    )
    sides = [pictures.varied(np.array([0]), done).shape[3] for done in (0, 0.3, 0.6, 0.7, 1)]
    assert sides == [128, 160, 192, 227, 227]


def test_the_kind_is_told_from_the_pixels_without_a_recipe(tmp_path):
    levels = np.random.default_rng(0).integers(0, 256, (20, 20), dtype=np.uint8)
    Image.fromarray(levels).convert("RGB").save(tmp_path / "grey.jpg")
    Image.new("RGB", (20, 20), "tan").save(tmp_path / "photo.jpg")
    (tmp_path / "scalogram.png").write_bytes(encode(levels, "jet"))
    for path in tmp_path.iterdir():
        assert picture_kind([path]) == path.stem
    assert np.array_equal(
        Decoder("scalogram", (20, 20))(tmp_path / "scalogram.png")[..., 0], levels
    )


def test_the_cache_decodes_a_file_again_only_when_it_has_changed(tmp_path):
    paths = [str(tmp_path / f"{level}.png") for level in range(40)]
    for level, path in enumerate(paths):
        Image.new("L", (5, 9), level).save(path)
    cache = Cache(Decoder("grey", (8, 8)))
    slots = cache.slots([*paths, paths[3]], jobs=2)
    assert cache[slots].mean((1, 2, 3)).tolist() == [*range(40), 3]
    Image.new("L", (5, 9), 200).save(paths[0])
    os.utime(paths[0], (1, 1))
    assert cache.slots(paths[:2], jobs=1).tolist() == [40, 1]
    assert (cache[np.array([40])] == 200).all()
    with pytest.raises(InputError, match="gone"):
        cache.slots([str(tmp_path / "gone.png")], jobs=1)


def test_the_best_device_is_picked_and_a_missing_one_named(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    picked = [str(devices.pick_device(name)) for name in (None, "CUDA", "cuda:1", "cpu")]
    assert picked == ["cuda:0", "cuda:0", "cuda:1", "cpu"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)  # as with an old driver
    assert devices.pick_device(None).type == "mps"
    with pytest.raises(UsageError, match="It has: mps, cpu"):
        devices.pick_device("cuda")


def test_predicted_photos_are_as_soft_as_the_augmented_ones():
    torch.manual_seed(0)
    x, shifted = torch.rand(64, 3, 32, 32), {"translate": 0.1}
    varied = augment.augment(x, shifted, (32, 32))
    assert varied.std() < 0.75 * x.std()
    assert augment.as_resampled(x, shifted, (32, 32)).std() == pytest.approx(
        float(varied.std()), rel=0.08
    )
    assert augment.as_resampled(x, {"reflect": 0.5, "colour": 0.2}, (32, 32)) is x


def lesion(width, height, radius):
    distance = np.hypot(*(np.indices((height, width)) + 0.5 - [[[height / 2]], [[width / 2]]]))
    return np.where(distance[..., None] < radius, [90, 50, 30], [220, 170, 150]).astype(np.uint8)


@pytest.mark.parametrize("seed", range(12))
def test_a_photo_is_framed_alike_whatever_its_shape_size_and_surround(seed):
    random = np.random.default_rng(seed)
    side = int(random.integers(150, 600))
    shape = random.permutation([side, int(side * random.uniform(1, 1.8))])
    bars = random.integers(0, side // 3, (2, 2)) * random.integers(0, 2, (2, 2))
    photo = np.pad(lesion(*shape, side / 4), [*bars, (0, 0)], constant_values=seed)
    red = np.asarray(framed(Image.fromarray(photo), (64, 64)))[..., 0]
    assert red.min() > 60  # nothing is left of the surround
    assert np.mean((red < 155) != (lesion(64, 64, 16)[..., 0] < 155)) < 0.03


@pytest.mark.parametrize("size", [(1, 1), (300, 2), (40, 30)])
@pytest.mark.parametrize("colour", ["black", "tan"])
def test_a_blank_or_tiny_photo_is_kept_whole(size, colour):
    photo = framed(Image.new("RGB", size, colour), (16, 24))
    assert photo == Image.new("RGB", (24, 16), colour)
