"""The commands as a shell script uses them."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest
from samples import MEDCLF, clinic, roi, rois, rows_of, saved, shell

import medclf
from medclf.cli.terminal import harmless
from medclf.core.lazy import load


def test_the_main_job_through_pipes(tmp_path):
    rois(tmp_path / "rois", patients=12)
    done = shell("medclf features rois | medclf train --model svm | medclf evaluate", tmp_path)
    assert (done.returncode, done.stdout) == (0, "report\n"), done.stderr
    assert "\x1b" not in done.stderr and "\r" not in done.stderr
    result = json.loads((tmp_path / "report/metrics.json").read_text())["results"][0]
    assert result["metrics"]["accuracy"]["value"] > 0.9


def test_an_empty_pipe_never_falls_back_on_an_older_file(tmp_path):
    saved(clinic(), tmp_path / "features.csv")
    done = shell("medclf features nowhere | medclf train", tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert "step before has failed" in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "model.medclf").exists()


def test_a_named_input_leaves_the_pipe_alone_and_a_dash_reads_it(tmp_path):
    saved(clinic(), tmp_path / "features.csv")
    script = (
        "echo kept | { medclf describe features.csv; cat; }; cat features.csv | medclf describe -"
    )
    out = shell(script + "; medclf describe </dev/null", tmp_path).stdout
    assert "\nkept\n" in out and out.count("Table: 90 rows, 4 predictors") == 3


def test_a_path_in_a_file_is_read_as_from_a_pipe_but_a_loops_list_is_not(tmp_path):
    saved(clinic(), tmp_path / "features.csv"), saved(clinic(10), tmp_path / "new.csv")
    script = (
        "echo new.csv > path.txt; medclf describe < path.txt; "
        "while read -r line; do medclf describe; done < path.txt; medclf describe < new.csv"
    )
    done = shell(script, tmp_path)
    assert re.findall(r"Table: (\d+) rows", done.stdout) == ["30", "90"]
    assert done.returncode == 1 and "give - as the input" in done.stderr


def test_lists_add_up_and_a_share_of_one_keeps_all(medclf_cli):
    saved(clinic(), "t.csv")
    medclf_cli("reduce", "t.csv", "--ignore", "sex", "--ignore", "noise", "--components", "1.0")
    assert pl.read_csv("reduced.csv").select("^PC.*$").width == 2


def test_every_earlier_model_and_prediction_is_kept(medclf_cli):
    saved(clinic(), "t.csv")
    for model in ("knn", "c45", "logistic"):
        medclf_cli("train", "t.csv", "--model", model)
        medclf_cli("predict", "model.medclf", "t.csv")
    medclf_cli("train", "t.csv", "--model", "logistic")
    for pattern in ("model*.medclf", "predictions[!_]*sv"):
        assert len({file.read_bytes() for file in Path().glob(pattern)}) == 3
    assert len(list(Path().glob("model*.medclf"))) == 3
    assert "c45" in medclf_cli("describe", "model.previous.medclf").out


@pytest.mark.parametrize(
    "line",
    [
        "features rois -o rois/dark/p0/roi0.png",
        "features list.csv -o rois/dark/p0/roi0.png",
        "train history.csv --model ann",
    ],
)
def test_force_spares_inputs(medclf_cli, line):
    rois("rois"), saved(clinic(), "history.csv")
    Path("list.csv").write_text("path,label\nrois/dark/p0/roi0.png,dark\n")
    before = {file: file.read_bytes() for file in Path().rglob("*.*")}
    assert "input" in medclf_cli(*line.split(), "--force", code=1).err
    assert before == {file: file.read_bytes() for file in Path().rglob("*.*")}


@pytest.mark.parametrize("ours", [True, False])
def test_a_file_in_the_way_is_found_before_the_work(medclf_cli, ours):
    saved(clinic(), "t.csv")
    medclf_cli("evaluate", "t.csv", "--model", "knn") if ours else Path("report").mkdir()
    Path("report/report.html").write_text("edited")
    Path("t.csv").write_text("")  # would be an error of its own, if it were read
    assert "report.html exists" in medclf_cli("evaluate", "t.csv", code=1).err


def test_predict_starts_from_raw_files_with_the_frozen_settings(medclf_cli):
    medclf_cli("features", rois("rois"), "--levels", 32)
    assert medclf_cli("train", "--model", "knn").out == "model.medclf\n"
    roi("new/a.png", 50), roi("new/b.png", 150)
    medclf_cli("predict", "model.medclf", "new")
    from_files = rows_of("predictions.csv")
    assert [(row["id"], row["predicted"]) for row in from_files] == [("a", "dark"), ("b", "light")]
    medclf_cli("features", "new", "--levels", 32, "-o", "same.parquet")
    medclf_cli("predict", "model.medclf", "same.parquet")
    assert rows_of("predictions.csv") == from_files
    medclf_cli("features", "new", "-o", "other.csv")
    assert "levels 256, not 32" in medclf_cli("predict", "model.medclf", "other.csv", code=1).err


def test_bad_files_are_listed_and_the_rest_is_kept(medclf_cli):
    rois("rois")
    Path("rois/dark/p0/bad.png").write_bytes(b"no picture")
    failed = medclf_cli("features", "rois", code=1)
    assert failed.out == "" and "bad.png" in failed.err and not Path("features.csv").exists()
    roi("rois/dark/p0/roi0.png", 77)  # changed content is measured again
    again = medclf_cli("features", "rois", "--skip-bad")
    assert "15 of 17 were done in an earlier run" in again.err
    Path("rois/dark/p0/bad.png").unlink()
    medclf_cli("features", "rois", "-o", "fresh.csv")
    assert rows_of("features.csv") == rows_of("fresh.csv")
    assert not list(Path().glob(".*"))


def test_odd_labels_stay_text(medclf_cli):
    classes = ("=1+1", "[red]<b>\x1b[2J")
    medclf_cli("features", rois("rois", classes=classes))
    assert {row["label"] for row in rows_of("features.csv")} == {"'=1+1", classes[1]}
    medclf_cli("train", "--model", "c45")
    shown = medclf_cli("predict", "model.medclf", "features.csv", "--explain").err
    described = medclf_cli("describe", "model.medclf").out
    for text in (shown, described):
        assert "=1+1" in text and harmless(classes[1]) in text and "\x1b" not in text


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("train t.csv --model tree", 2, "Choose from: knn, svm"),
        ("train t.csv --model knn --param depth=3", 2, "no parameter 'depth'"),
        ("train t.csv --param C", 2, "KEY=VALUE"),
        ("train t.csv --param C=1 --param C=2", 2, "gives C twice"),
        ("train t.csv --positive ill --positive healthy", 2, "takes one value"),
        ("train t.csv -o a.medclf -o b.medclf", 2, "takes one value"),
        ("train t.csv --jobs 0", 2, "--jobs is 0"),
        ("features t.csv --set classic,audio", 2, "cannot combine"),
        ("features t.csv --task cycle", 2, "does not apply"),
        ("features t.csv", 1, "no column 'path'"),
        ("train", 1, "features.csv does not exist"),
        ("train t.csv --label dx", 1, "no column 'dx'"),
        ("train t.csv --ignore label", 1, "has no labels"),
        ("train t.csv --positive cured", 1, "healthy, ill"),
        ("train t.csv --label marker", 1, "too many for classes"),
        ("train t.csv -o t.csv --force", 1, "is an input"),
        ("train one.csv", 1, "one class only"),
        ("train gap.csv", 1, "row 4: the patient is empty"),
        ("predict t.csv t.csv", 1, "no medclf model"),
    ],
)
def test_mistakes_get_one_message(medclf_cli, arguments, code, cause):
    saved(clinic(), "t.csv"), saved(clinic().filter(label="ill"), "one.csv")
    saved(clinic().with_columns(pl.col("patient").replace("P001", None)), "gap.csv")
    ran = medclf_cli(*arguments.split(), code=code)
    assert ran.out == "" and cause in ran.err and ran.err.count("Error:") == 1


def test_rows_without_a_label_are_left_out_and_counted(medclf_cli):
    frame = clinic()
    frame[0, "label"] = None
    told = medclf_cli("train", saved(frame, "t.csv"), "--model", "knn").err
    assert "1 row(s) without a label" in told and "on 89 samples of 30 patients" in told
    assert "consists of training rows" in told


def test_a_moved_project_still_chains(medclf_cli, monkeypatch):
    Path("a").mkdir()
    medclf_cli("reduce", saved(clinic(), "a/t.csv"), "-o", "a/r.csv", "--plot")
    shutil.move("a", "b")
    monkeypatch.chdir("b")
    medclf_cli("train", "r.csv", "--model", "logistic")
    described = medclf_cli("describe", "model.medclf").out
    assert "PC1" in described and "Positive class: ill" in described and Path("r.png").exists()


def test_describe_reads_every_output(medclf_cli):
    medclf_cli("features", rois("rois", patients=10))
    medclf_cli("evaluate", "--model", "knn")
    assert "Patients: 10" in medclf_cli("describe", "rois").out
    assert "1. features" in medclf_cli("describe", "features.csv.recipe.json").out
    assert "2. evaluate" in medclf_cli("describe", "report").out


def test_help_loads_no_heavy_library():
    code = "import sys, medclf.cli.main as m; m.build_app(flags=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "polars", "sklearn", "numba", "rich"} & set(loaded)


def test_the_exit_keeps_its_code_and_runs_what_was_left_for_it(tmp_path):
    code = """
import atexit, medclf.cli.main as cli
def run(arguments):
    atexit.register(print, "tidied", end="")
    raise SystemExit(2)
cli._run = run
cli.main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (2, b"tidied")


def test_version_and_completion(tmp_path):
    assert shell("medclf --version", tmp_path).stdout == f"medclf {medclf.__version__}\n"
    words = "_MEDCLF_COMPLETE=complete_bash COMP_WORDS='medclf train --mo' COMP_CWORD=2 medclf"
    assert shell(words, tmp_path).stdout.split() == ["--model"]


@pytest.mark.parametrize(("no_colour", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_a_progress_bar_and_colour_unless_refused(tmp_path, no_colour, coloured):
    Path(rois(tmp_path / "rois") / "dark/bad.png").write_bytes(b"")
    screen, terminal = os.openpty()
    environment = {**os.environ, "NO_COLOR": no_colour, "TERM": "xterm"}
    line, shown = [MEDCLF, "features", "rois"], b""
    with subprocess.Popen(line, cwd=tmp_path, stderr=terminal, env=environment):
        os.close(terminal)
        with suppress(OSError):  # how a terminal says that the program has ended
            while part := os.read(screen, 1 << 16):
                shown += part
    os.close(screen)
    assert b"/17" in shown and (b"\x1b[31m" in shown) == coloured


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(medclf.MedclfError, match=r'pip install "\.\[cluster\]"'):
        load("distributed:Client")


def test_the_api_refuses_an_unknown_option():
    with pytest.raises(medclf.UsageError, match="Unknown option: lable"):
        medclf.train(clinic(), lable="x")
