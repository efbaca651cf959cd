"""Every option of every command is applied or refused: it changes the result, or stops the run."""

import json
import re
import shutil
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import polars as pl
import pytest
import soundfile
import typer
from PIL import Image
from samples import clinic, rois, saved

from medclf.cli.main import COMMANDS, build_app, main
from medclf.core import parallel
from medclf.core.errors import MedclfError
from medclf.ct.phantom import chest_phantom
from medclf.thermo import demo as exams

# These permit something, or decide what may not arise; no result need change with them.
PERMISSIONS = {"--jobs", "--seed", "--force", "--skip-bad", "--quiet", "--output"}
# These settle what a file leaves open, and --positive is handed on to the command that fits.
FOR_LATER = {
    "--encoding": ".csv",
    "--pixel-unit": " tiles( |$)",
    "--decimal": ".csv",
    "--positive": "^(rois|features|scal|reduce)",
}
# A valid value for each option that takes one. Applied, it changes the result on the inputs below.
VALUES = {
    "--against": "weight", "--backbone": "none-such", "--balance": "undersample",
    "--band": "100,900", "--bin-start": "3", "--bin-width": "7", "--bins": "8",
    "--border": "nearest", "--classes": "1=a", "--cluster": "tcp://127.0.0.1:9",
    "--colormap": "jet", "--components": "1", "--confounders": "weight",
    "--coordinates": "labels.csv", "--decimal": "comma", "--decomposition": "eemd",
    "--device": "none-such", "--encoding": "utf-16", "--families": "morph", "--filters": "log1",
    "--folds": "3", "--holdout": "0.4", "--ignore": "weight", "--interpolation": "nearest",
    "--ivh-bin-width": "9", "--ivh-bins": "5", "--kind": "photo", "--label": "sex",
    "--label-pattern": r"(\d)$", "--labels": "labels.csv", "--layout": "patient/label/file",
    "--leave-out": "sex", "--levels": "8", "--lungs": "none", "--mask": "mask.png",
    "--method": "lda", "--metric": "mcc", "--missing": "weight=70", "--model": "c45",
    "--normalise": "1", "--only": "none-such", "--organ": "none-such", "--outliers": "1",
    "--param": "none_such=1", "--patient": "sex", "--patient-pattern": "(none)",
    "--permutations": "1", "--pixel-unit": "unknown", "--plots": "1", "--positive": "healthy",
    "--preset": "none-such", "--purity": "0.1", "--reduce": "lda", "--region": "2",
    "--repeats": "2", "--report": "tiles", "--resegment": "60,70", "--second-mask": "mask.png",
    "--seconds": "2", "--segments": "windows", "--sensitivity": "0.99", "--set": "ibsi",
    "--sheet": "2", "--sifts": "1", "--size": "24", "--spacing": "3", "--stride": "5",
    "--sweep": "C=1,2", "--task": "abnormal", "--threshold": "0.99", "--trials": "2",
    "--wavelet": "cmor1.5-1.0", "--weights": "mask.png", "--window": "30,50",
    "--window-seconds": "1",
}  # fmt: skip
RUNS = [
    "rois scan.nii --size 16",
    "features tiles",
    "features scan.nii --set radiomics --mask region.nii",
    "features sounds --set audio",
    "features exams.csv --set thermo",
    "scalogram sounds",
    "thermo-rules exams.csv --label Cancer",
    "reduce t.csv",
    "train t.csv --model logistic",
    "train tiles --model cnn --param epochs=1 --param size=16 --param depth=1 --param width=2",
    "evaluate t.csv --model logistic --folds 2",
    "evaluate table.medclf --folds 2",
    "evaluate table.medclf new.csv",
    "predict table.medclf new.csv",
    "predict tiles.medclf tiles",
    "predict tiles.medclf scan.nii --map",
    "export table.medclf",
    "describe t.csv",
    "describe tiles",
    "describe table.medclf",
]


def run(line):
    with pytest.raises(SystemExit) as stop:
        main([*line, "--jobs", "1"] if line[0] not in ("describe", "export") else line)
    return stop.value.code


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, first in ("t.csv", 0), ("new.csv", 100):
            frame = clinic(31, 2, seed=first, first=first)
            marker, weight = pl.col("marker") + 2 * pl.col("noise"), pl.col("weight") // 10 * 10
            saved(frame.with_columns(marker, weight).drop("noise"), name)
        rois("tiles", 9, classes=("healthy", "ill"))
        Path("labels.csv").write_text("id,label\nroi0,a\nroi1,b\nscan,a\n0,a\n1,b\n")
        Image.fromarray(np.uint8(255 * np.tri(16))).save("mask.png")
        voxels = chest_phantom(0).voxels
        middle = voxels[len(voxels) // 2 :][:2].T
        nibabel.save(nibabel.Nifti1Image(middle, np.diag([1.5, 1.5, 5, 1])), "scan.nii")
        region = np.zeros(middle.shape, np.uint8)
        region[40:52, 70:80] = 1
        nibabel.save(nibabel.Nifti1Image(region, np.diag([1.5, 1.5, 5, 1])), "region.nii")
        for number, name in enumerate(("healthy/p1", "ill/p2")):
            Path("sounds", name).mkdir(parents=True)
            noise = np.random.default_rng(number).normal(0, 0.1, 14000)
            soundfile.write(f"sounds/{name}/{number}.wav", noise, 4000)
            Path(f"sounds/{name}/{number}.txt").write_text("0.2\t3.3\twheeze\n")
        exams.make(Path(), 0)
        pl.read_csv("exams.csv").head(150).write_csv("exams.csv")
        for line in (
            "train t.csv --model logistic -o table.medclf",
            "features tiles -o tiles.csv",
            "train tiles.csv --model logistic -o tiles.medclf",
        ):
            assert not run(line.split())
    return folder


def substance(file):
    """A file's content, without what only records the options or the time."""
    if file.suffix == ".medclf":
        archive = zipfile.ZipFile(file)
        fitted = re.findall(rb'"threshold_": [^,]*', archive.read("manifest.json"))
        return fitted, [archive.read(name) for name in archive.namelist() if name.endswith("npy")]
    if file.name == "metrics.json":
        return re.sub(r'"seconds": [^,}]*', "", json.dumps(json.loads(file.read_text())))
    if file.suffix == ".html":
        return "Private." in file.read_text()
    if file.name == "features.csv":
        return pl.read_csv(file).drop("meta_settings").write_csv()
    return file.read_bytes()


def result(line, capsys):
    """What a run made; `None` if it was refused."""
    before = set(Path().iterdir())
    capsys.readouterr()
    code = run(line)
    made = set(Path().iterdir()) - before
    files = [f for top in made for f in (top, *top.rglob("*")) if f.is_file()]
    found = {f: substance(f) for f in files if not re.search("recipe|^[.]|ranking", f.name)}
    for path in made:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return None if code else (found, capsys.readouterr().out)


def flags_of(command):
    (own,) = typer.main.get_command(build_app([command])).commands.values()
    return {p.opts[0]: p for p in own.params if p.opts[0].startswith("--")}


def test_every_command_is_tried():
    assert {line.split()[0] for line in RUNS} | {"demo"} == set(COMMANDS)


@pytest.mark.parametrize("line", RUNS)
def test_an_option_is_applied_or_refused(inputs, monkeypatch, capsys, line):
    def no_cluster(*_):
        raise MedclfError("the cluster was asked")

    monkeypatch.chdir(inputs)
    monkeypatch.setattr(parallel, "_on_cluster", no_cluster)
    words, ignored = line.split(), []
    plain = result(words, capsys)
    assert plain
    for flag, option in flags_of(words[0]).items():
        if flag in (*PERMISSIONS, *words) or re.search(FOR_LATER.get(flag, "^$"), line):
            continue
        # A switch with two forms may already stand at one of them.
        forms = [[f] for f in (flag, *option.secondary_opts)] if option.is_flag else []
        if all(result(words + form, capsys) == plain for form in forms or [[flag, VALUES[flag]]]):
            ignored.append(flag)
    assert ignored == [], " ".join(ignored)
