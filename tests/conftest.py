import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest


class Ran(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session", autouse=True)
def own_configuration(tmp_path_factory):
    """Keep tests and their subprocesses out of the user's configuration, under one fixed key."""
    from medclf.io.pseudonyms import KEY_VARIABLE, key_path

    folder = tmp_path_factory.mktemp("configuration")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder))
        patch.delenv(KEY_VARIABLE, raising=False)
        assert key_path().is_relative_to(folder)
        key_path().parent.mkdir()
        key_path().write_text("the key of the tests")
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not os.environ.get("MEDCLF_DATA"):
        pytest.skip("MEDCLF_DATA is not set")
    return Path(os.environ["MEDCLF_DATA"]).resolve()


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, driven by Playwright. It can resolve no host."""
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"]
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=offline)


@pytest.fixture
def medclf_cli(tmp_path, monkeypatch, capsys):
    """Run the command line in this process, in an empty folder; `code` is the expected exit."""
    from medclf.cli.main import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments, code=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        ran = Ran(stop.value.code or 0, *capsys.readouterr())
        assert ran.code == code, ran.err
        return ran

    return run
