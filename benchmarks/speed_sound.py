"""Scalograms and EMD against the chains that people glue together, on ICBHI's recordings."""

import os
import tempfile
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import soundfile
import soxr
from harness import MEDCLF, Row, best_time, command_time, data_folder, in_turns
from joblib import Parallel, delayed
from PIL import Image
from scipy.fft import next_fast_len
from scipy.signal import butter, sosfilt
from threadpoolctl import threadpool_limits

from medclf.io.scalograms import COLOUR_MAPS
from medclf.sound.conditioning import SAMPLE_RATE
from medclf.sound.defaults import BAND
from medclf.sound.excerpts import signal_of
from medclf.sound.scalogram_step import draw_segment
from medclf.sound.settings import ScalogramSettings
from medclf.sound.sifting import emd as our_emd
from medclf.sound.transform import frequencies, levels

SEGMENTS = 6
HYBRID = ScalogramSettings(task="disease", band=BAND, decomposition="emd")


def peer_signal(path, start, end):
    rate = soundfile.info(path).samplerate
    samples, _ = soundfile.read(path, start=round(start * rate), stop=round(end * rate))
    band = butter(6, (50, min(2500, 0.45 * rate)), "bandpass", fs=rate, output="sos")
    signal = soxr.resample(sosfilt(band, samples), rate, SAMPLE_RATE)
    return signal / np.abs(signal).max()


def peer_picture(signal, imfs, transform, target):
    best = imfs[np.argmax([np.corrcoef(imf, signal)[0, 1] for imf in imfs])]
    waves = transform(best.astype(np.float32))
    edges = np.linspace(0, len(best), 225).astype(int)
    power = np.add.reduceat(waves.real**2 + waves.imag**2, edges[:-1], axis=1) / np.diff(edges)
    image = Image.fromarray(levels(power))
    image.putpalette(COLOUR_MAPS["viridis"].tobytes())
    image.save(target)


@cache
def fastest_chain():
    """emd.sift with MATLAB's threshold, ssqueezepy's Morse transform in float32, and Pillow."""
    import emd
    from ssqueezepy import Wavelet, cwt

    morse = Wavelet(("gmw", {"gamma": 3, "beta": 20}), dtype="float32")
    scales = (20 / 3) ** (1 / 3) * SAMPLE_RATE / (2 * np.pi * frequencies())

    def transform(wave):
        # Three times as fast as ssqueezepy's own padding, which goes to a power of two.
        padded = np.pad(wave, (0, next_fast_len(len(wave)) - len(wave)), mode="reflect")
        return cwt(padded, morse, scales=scales, padtype=None)[0][:, : len(wave)]

    def chain(path, start, end, target):
        signal = peer_signal(path, start, end)
        imfs = emd.sift.sift(signal, max_imfs=9, imf_opts={"sd_thresh": 0.2}).T[:9]
        peer_picture(signal, imfs, transform, target)

    return chain


def usual_chain(path, start, end, target):
    """PyEMD's defaults and PyWavelets, which has no Morse wavelet."""
    import pywt
    from PyEMD import EMD

    def transform(wave):
        return pywt.cwt(wave, SAMPLE_RATE / frequencies(), "cmor1.5-1.0", method="fft")[0]

    signal = peer_signal(path, start, end)
    peer_picture(signal, EMD().emd(signal, max_imf=9)[:9], transform, target)


def our_chain(path, start, end, target):
    signal = signal_of(path, start, end, BAND)
    target.write_bytes(draw_segment(signal, HYBRID)[1])


def each_time(chain, segments, target):
    """Mean seconds a segment, after one that warms caches up."""
    chain(*segments[0], target)
    return best_time(lambda: [chain(*each, target) for each in segments], 1) / len(segments)


def sifting_row(sounds):
    from PyEMD import EMD

    counts = [len(our_emd(signal, sifts=10)) - 1 for signal in sounds]
    ours = best_time(lambda: [our_emd(signal, sifts=10) for signal in sounds], 2)
    pairs = list(zip(sounds, counts, strict=True))
    peer = best_time(lambda: [EMD(FIXE=10).emd(each, max_imf=count) for each, count in pairs], 2)
    scale = 1000 / len(sounds)
    return Row("EMD of 6 s, 10 sifts an IMF", ours * scale, peer * scale, "PyEMD", 12, "ms")


def peer_segment(*arguments):
    with warnings.catch_warnings(action="ignore"):
        fastest_chain()(*arguments)


def command_row(icbhi, recordings, folder):
    """The whole command, against the chain on the same segments in joblib's processes."""
    output = folder / "scalograms"
    command = [MEDCLF, "scalogram", icbhi, "--task", "chronic", "--quiet", "-o", output]
    ours = command_time(command, 1, cwd=folder)
    paths = {path.stem: path for path in recordings}
    spans = pl.read_csv(output / "index.csv")["meta_recording", "meta_start", "meta_end"].rows()
    calls = [
        delayed(peer_segment)(paths[Path(name).name], start, end, folder / f"peer{number}.png")
        for number, (name, start, end) in enumerate(spans)
    ]
    peer = best_time(lambda: Parallel(n_jobs=-1)(calls), 1)
    task = f"`scalogram --task chronic` on ICBHI, {len(spans)} segments"
    return Row(task, ours, peer, "emd.sift, ssqueezepy, Pillow, joblib", 12)


def run():
    os.environ["SSQ_PARALLEL"] = "0"  # one core each
    icbhi = data_folder() / "sound" / "icbhi"
    recordings = sorted(path for path in icbhi.glob("*/*") if path.suffix in (".wav", ".flac"))
    wide = [path for path in recordings if soundfile.info(path).samplerate >= 8000]
    segments = [(path, 2.0, 8.0) for path in wide[:: len(wide) // SEGMENTS][:SEGMENTS]]
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        target = Path(name) / "a.png"
        ours, peer = in_turns(
            lambda: 1000 * each_time(our_chain, segments, target),
            lambda: 1000 * each_time(fastest_chain(), segments, target),
            3,
        )
        task = "6 s of lung sound, file to PNG"
        yield Row(task, ours, peer, "emd.sift, ssqueezepy, Pillow", 40, "ms")
        first = 1000 * each_time(our_chain, segments[:1], target)
        usual = 1000 * best_time(lambda: usual_chain(*segments[0], target), 1)
        yield Row("one such segment", first, usual, "PyEMD's defaults, pywt.cwt", unit="ms")
        yield sifting_row([peer_signal(*each) for each in segments[:3]])
        yield command_row(icbhi, recordings, Path(name))
