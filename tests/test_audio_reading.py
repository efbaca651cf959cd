"""Sound files as phones and recorders write them, whole and damaged."""

import av
import numpy as np
import pytest
import soundfile
from samples import damage

import medclf
from medclf.core.errors import InputError
from medclf.io import audio
from medclf.io.audio import read_header, read_stretches

RATE = 16_000
TIME = np.arange(3 * RATE) / RATE
SOUND = (0.4 * np.sin(2 * np.pi * (200 + 100 * TIME) * TIME)).astype(np.float32)
# The container, the codec and the container's options.
MPEG = {
    "phone.m4a": ("ipod", "aac", {}),
    "web.m4a": ("ipod", "aac", {"movflags": "faststart"}),
    "lossless.m4a": ("ipod", "alac", {}),
    "stream.aac": ("adts", "aac", {}),
    "tagged.mp3": ("mp3", "libmp3lame", {}),
    "bare.mp3": ("mp3", "libmp3lame", {"write_xing": "0"}),
}
OTHERS = ("a.wav", "a.aiff", "a.flac", "a.ogg")


def save(path, sound=SOUND, channels=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.name not in MPEG:
        soundfile.write(path, np.tile(sound[:, None], channels), RATE)
        return path
    container, codec, options = MPEG[path.name]
    layout = "mono" if channels == 1 else "stereo"
    with av.open(str(path), "w", format=container, options=options) as file:
        stream = file.add_stream(codec, rate=RATE, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.tile(sound, (channels, 1)), "fltp", layout)
        frame.sample_rate, frame.pts = RATE, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def whole(path):
    (samples,) = read_stretches(path, [(0, read_header(path).frames)])
    return samples


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("name", [*MPEG, *OTHERS])
def test_every_format_gives_the_sound(tmp_path, name, channels):
    path = save(tmp_path / name, channels=channels)
    header, samples = read_header(path), whole(path)
    assert header == (RATE, len(samples)) and 0 <= len(samples) - len(SOUND) < 2400
    delay = {"stream.aac": 1024, "bare.mp3": 1105, "tagged.mp3": 529}.get(name, 0)  # the encoder's
    assert np.corrcoef(samples[delay : delay + len(SOUND)], SOUND)[0, 1] > 0.99
    parts = read_stretches(path, [(100, 9000), (8000, 30_000)])
    assert np.array_equal([*parts][1], samples[8000:30_000])


def test_an_mp3_that_states_no_length_is_read_to_its_end(tmp_path):
    """From its loud start's bit rate, the length would be guessed far too short."""
    noise = np.random.default_rng(0).normal(0, 0.2, RATE)
    soundfile.write(tmp_path / "a.mp3", np.r_[noise, np.zeros(11 * RATE)], RATE)
    data = (tmp_path / "a.mp3").read_bytes()
    (tmp_path / "a.mp3").write_bytes(data[data.index(data[:2], 100) :])
    assert read_header(tmp_path / "a.mp3").seconds == pytest.approx(12, abs=0.2)


def test_tags_and_a_wrong_extension_do_no_harm(tmp_path):
    path = save(tmp_path / "tagged.mp3")
    (tmp_path / "a.wav").write_bytes(path.read_bytes() + b"APETAGEX" + bytes(300))
    assert np.array_equal(whole(tmp_path / "a.wav"), whole(path))


@pytest.mark.parametrize("stated", [0xFFFFFFFF, 0x7FFFFFFF, 2 * len(SOUND) + 44])
def test_a_wav_whose_recorder_misstates_the_length_is_whole(tmp_path, stated):
    data = bytearray(save(tmp_path / "a.wav").read_bytes())
    data[40:44] = stated.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(data)
    assert len(whole(tmp_path / "a.wav")) == len(SOUND)


@pytest.mark.parametrize("name", [*OTHERS, "phone.m4a", "web.m4a", "tagged.mp3"])
def test_a_file_that_states_its_length_and_is_cut_is_bad(tmp_path, name):
    data = save(tmp_path / name).read_bytes()
    for share in (0, 0.001, 0.2, 0.5, 0.7, 0.85):
        (tmp_path / name).write_bytes(data[: int(share * len(data))])
        with pytest.raises(InputError, match=name):
            whole(tmp_path / name)


@pytest.mark.parametrize("name", [*MPEG, *OTHERS])
def test_a_damaged_file_is_bad_or_reads_whole(tmp_path, name, capfd):
    rng, data = np.random.default_rng(0), save(tmp_path / name).read_bytes()
    clean = whole(tmp_path / name)
    for number in range(25):
        path = tmp_path / f"{number}{name}"
        path.write_bytes(damaged := damage(data, rng))
        try:
            samples = whole(path)
        except InputError as error:
            assert name in str(error)
            continue
        if name in ("a.flac", "a.ogg"):  # they have checksums
            assert np.array_equal(samples, clean)
        elif name not in ("bare.mp3", "stream.aac") or not data.startswith(damaged):
            assert len(samples) >= len(SOUND) - 4608 and np.isfinite(samples).all()
    assert capfd.readouterr() == ("", "")


def test_a_recording_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(audio, "MAX_HOURS", 1 / 3600)
    with pytest.raises(InputError, match="over the limit"):
        read_header(save(tmp_path / "phone.m4a"))


def test_a_folder_of_m4a_is_a_collection(tmp_path):
    for label in ("asthma", "healthy"):
        save(tmp_path / "in" / label / "phone.m4a", SOUND * len(label) / 7)
    table = medclf.features(tmp_path / "in", sets="audio", output=tmp_path / "f.csv", jobs=1).table
    assert set(table["label"]) == {"asthma", "healthy"}
