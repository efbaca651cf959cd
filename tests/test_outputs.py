import os
import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from medclf.core.errors import InputError, MedclfError
from medclf.core.options import Options
from medclf.core.recipe import Input, Recipe
from medclf.io import outputs
from medclf.io.outputs import FileOutput, FolderOutput
from medclf.io.recipes import new_record, read_recipe


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recipe(setting):
    return Recipe((new_record("features", {"setting": setting}, Options(), Input(None, None)),))


def write_file(text, setting=1, force=False, inputs=()):
    with FileOutput("out.csv", force=force, inputs=map(Path, inputs)) as out:
        out.staged.write_text(text)
        out.commit(recipe(setting))


def write_folder(*names, setting=1, force=False):
    with FolderOutput("out", force=force) as out:
        for name in names:
            (out.staged / name).parent.mkdir(exist_ok=True)
            (out.staged / name).write_text(f"{name} {setting}")
        out.commit(recipe(setting))


def files():
    found = (path for path in Path().rglob("*") if path.is_file())
    return {str(p): p.read_text() for p in found if "recipe" not in p.name and p.name[0] != "."}


def test_own_output_is_replaced_and_another_recipe_is_kept():
    write_file("a")
    write_file("a")
    assert files() == {"out.csv": "a"}
    write_file("c", setting=2)
    write_file("d", setting=3)
    assert files() == {"out.csv": "d", "out.previous.csv": "c", "out.previous-1.csv": "a"}


def test_an_edited_or_foreign_file_needs_force():
    write_file("a")
    Path("out.csv").write_text("edited")
    with pytest.raises(InputError, match="--force"):
        write_file("b")
    assert files() == {"out.csv": "edited"}
    write_file("b", force=True)
    assert files() == {"out.csv": "b", "out.previous.csv": "edited"}


def test_an_input_is_never_replaced_or_renamed():
    write_file("a")
    write_file("b", setting=2)
    Path("link.csv").symlink_to("out.csv")
    with pytest.raises(InputError, match="is an input"):
        write_file("c", setting=3, force=True, inputs=["link.csv"])
    Path("link.csv").unlink()
    write_file("c", setting=3, inputs=["out.previous.csv"])
    assert files() == {"out.csv": "c", "out.previous.csv": "a", "out.previous-1.csv": "b"}


def test_a_failure_leaves_the_old_output_and_nothing_else():
    write_file("a")
    with pytest.raises(OSError, match="No space"), FileOutput("out.csv", force=False) as out:
        out.staged.write_text("half")
        Path("/dev/full").write_text("x")
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "out.csv.recipe.json"]
    assert files() == {"out.csv": "a"}


def test_two_runs_on_one_output():
    with FileOutput("out.csv", force=False) as first:
        first.staged.write_text("first")
        with pytest.raises(MedclfError, match="Another medclf run"):
            write_file("second")
        first.commit(recipe(1))
    assert files() == {"out.csv": "first"}


def test_a_place_that_cannot_be_written():
    Path("locked").mkdir(0o555)
    place = "/proc/out.csv" if os.geteuid() == 0 else "locked/out.csv"  # root ignores modes
    with pytest.raises(MedclfError, match="Cannot write"), FileOutput(place, force=False):
        pass


def test_a_folder_loses_stale_files_and_keeps_the_users():
    write_folder("a/1.png", "b/2.png")
    Path("out/notes.txt").write_text("mine")
    write_folder("a/1.png")
    assert files() == {"out/a/1.png": "a/1.png 1", "out/notes.txt": "mine"}
    assert not Path("out/b").exists()
    write_folder("c.png", setting=2)
    assert set(files()) == {"out/c.png", "out/notes.txt", "out.previous/a/1.png"}


def test_a_users_file_in_the_way_needs_force():
    write_folder("a.png", "b.png")
    Path("out/a.png").write_text("edited")
    with pytest.raises(InputError, match=r"a\.png exists"):
        write_folder("a.png")
    assert files() == {"out/a.png": "edited", "out/b.png": "b.png 1"}
    write_folder("a.png", force=True)
    kept = {"out.previous/a.png": "edited", "out.previous/b.png": "b.png 1"}
    assert files() == {"out/a.png": "a.png 1", **kept}


def test_a_full_disk_is_named_whatever_the_library_raises(monkeypatch):
    monkeypatch.setattr(outputs, "FULL_BELOW_BYTES", float("inf"))
    with pytest.raises(MedclfError, match="disk is full"), FileOutput("out.csv", force=False):
        raise RuntimeError("iostream error")


class Killed(BaseException):
    pass


@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_of_runs_and_kills_loses_a_result(monkeypatch, seed):
    rng, finished = np.random.default_rng(seed), set()

    def mortal(function):
        def call(*arguments, **keywords):
            if rng.random() < 0.06:
                raise Killed
            return function(*arguments, **keywords)

        return call

    for number in range(25):
        setting, force = int(rng.integers(6)), bool(rng.random() < 0.5)
        mine = Path(rng.choice(["out.csv", "out/a.png", "out/notes.txt", "out.previous.csv"]))
        if rng.random() < 0.3 and mine.parent.exists():
            finished.discard(mine.read_text() if mine.exists() else None)
            mine.write_text(f"mine {number}")
            finished.add(f"mine {number}")
        with monkeypatch.context() as patch, suppress(Killed, InputError):
            for owner, name in (Path, "rename"), (Path, "replace"), (shutil, "move"):
                patch.setattr(owner, name, mortal(getattr(owner, name)))
            if rng.random() < 0.5:
                write_file(f"file {setting}", setting, force)
                finished.add(f"file {setting}")
            else:
                write_folder("a.png", "b/c.png", setting=setting, force=force)
                finished |= {f"a.png {setting}", f"b/c.png {setting}"}
        assert finished <= set(files().values())
        with suppress(InputError):  # a folder is whole, or is refused
            if read_recipe(Path("out")):
                assert Path("out/a.png").exists() and Path("out/b/c.png").exists()
