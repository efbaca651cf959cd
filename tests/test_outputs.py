import os
from pathlib import Path

import pytest

from medclf.core.errors import InputError, MedclfError
from medclf.core.options import Options
from medclf.core.recipe import Input, Recipe
from medclf.io.outputs import FileOutput, FolderOutput
from medclf.io.recipes import new_record


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recipe(setting):
    return Recipe((new_record("features", {"setting": setting}, Options(), Input(None, "")),))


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


def test_own_output_is_replaced_and_another_recipe_is_kept_one_generation():
    write_file("a")
    write_file("b")
    assert files() == {"out.csv": "b"}
    write_file("c", setting=2)
    write_file("d", setting=3)
    assert files() == {"out.csv": "d", "out.previous.csv": "c"}


def test_an_edited_or_foreign_file_needs_force():
    write_file("a")
    Path("out.csv").write_text("edited")
    with pytest.raises(InputError, match="--force"):
        write_file("b")
    assert files() == {"out.csv": "edited"}
    write_file("b", force=True)
    assert files() == {"out.csv": "b"}


@pytest.mark.parametrize("name", ["out.csv", "out.previous.csv"])
def test_an_input_is_never_replaced(name):
    write_file("a")
    write_file("b", setting=2)
    with pytest.raises(InputError, match="is an input"):
        write_file("c", setting=3, force=True, inputs=[name])
    assert files() == {"out.csv": "b", "out.previous.csv": "a"}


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
    assert files() == {"out/a.png": "a.png 1"}
