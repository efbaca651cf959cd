"""What the docs show must run."""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest
from reference import reference
from samples import shell

from medclf.core.parameters import check_parameters
from medclf.learn.catalog import make_model
from medclf.learn.plan import Plan, parse_value

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_the_help():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run: make reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_options_exist(page):
    text = page.read_text()
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    known = set(re.findall(r"--[a-z-]+", reference()))
    for line in re.findall(r"medclf [a-z][^`\n]*", text):
        assert set(re.findall(r"--[a-z][a-z-]+", line)) <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_models_take_the_parameters_that_are_shown(page):
    for models, options in re.findall(r"--model (\S+)((?: --param [^\s`]+)+)", page.read_text()):
        pairs = (pair.split("=") for pair in options.split()[1::2])
        params = {key: parse_value(text) for key, text in pairs}
        for name in models.split(","):
            known = Plan(model=name).parameter_names()
            check_parameters(make_model(name, {k: v for k, v in params.items() if k in known}))


def test_the_readme_runs(tmp_path):
    text = (ROOT / "README.md").read_text()
    blocks = re.findall(r"```sh\n(medclf .*?)```", text, re.DOTALL)
    (tmp_path / "readme.py").write_text(
        "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    )
    done = shell(f"set -e\n{''.join(blocks)}python readme.py", tmp_path)
    assert blocks and done.returncode == 0, done.stderr


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.sh")), ids=lambda path: path.name)
def test_examples_run(tmp_path, script):
    if script.stem == "dermoscopy" and not find_spec("timm"):
        pytest.skip("needs the extra deep")
    done = shell(f"bash {script}", tmp_path)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


def test_the_whole_demo_runs_and_spares_edited_files(medclf_cli):
    ran = medclf_cli("demo")
    assert ran.out == "demo\n" and ran.err.count("Balanced accuracy") == 6
    for name in ("patterns", "nodules", "scans", "sounds", "exams", "table"):
        assert list(Path("demo", name).glob("*.medclf")), name
    Path("demo/table/cytology.csv").write_text("edited")
    assert "cytology.csv exists" in medclf_cli("demo", code=1).err
