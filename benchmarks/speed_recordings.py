"""Judging an hour of lung sound on one core, and opening its timeline in Chromium."""

import logging
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from harness import MEDCLF, Row, command_time, data_folder

import medclf

HOUR = 3600


def opening_time(page):
    """From asking for the page until its first scalogram is decoded and a frame is drawn."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
        tab = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=offline
        ).new_page()
        start = time.perf_counter()
        tab.goto(page.as_uri())
        tab.locator(".scalogram img").first.evaluate(
            "image => image.decode().then(() => new Promise(requestAnimationFrame))"
        )
        return time.perf_counter() - start


def run():
    logging.disable()
    source = data_folder() / "sound" / "sprsound"
    paths = sorted((source / "wav").iterdir())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "known").mkdir()
        for path in paths[::6]:
            shutil.copy(path, folder / "known")
            shutil.copy(source / "json" / f"{path.stem}.json", folder / "known")
        table = medclf.features(
            folder / "known", sets="audio", task="abnormal", output=folder / "f.csv"
        )
        model = medclf.train(table, model="boosting", output=folder / "model.medclf").path
        hour = np.concatenate([soundfile.read(path, dtype="int16")[0] for path in paths[1::2]])
        soundfile.write(folder / "hour.wav", np.resize(hour, HOUR * 8000), 8000)
        command = [MEDCLF, "predict", model, "hour.wav", "--jobs", 1, "--quiet"]
        seconds = command_time(command, 1, cwd=folder)
        yield Row("`predict` on an hour of lung sound, one core", seconds, HOUR, "real time", 100)
        explained = command_time([*command, "--explain", "-o", "p.csv"], 1, cwd=folder)
        yield Row("the same with `--explain`", explained, HOUR, "real time")
        yield Row(
            "opening that timeline in Chromium", opening_time(folder / "p-explained/hour.html")
        )
