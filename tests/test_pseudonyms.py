"""DICOM pseudonyms and their key."""

import codecs
import hashlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import rows_of

from medclf.core.errors import MedclfError
from medclf.ct.demo import dicom_slice
from medclf.io.pseudonyms import KEY_VARIABLE, key_marks, key_path, pseudonym

WHOLE_SLICES = ("--lungs", "none", "--size", 16, "--jobs", 1)


@pytest.fixture(autouse=True)
def new_user(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "configuration"))


def write_scan(folder, patient, seed=0):
    Path(folder).mkdir(parents=True)
    for number, pixels in enumerate(np.random.default_rng(seed).integers(-900, 0, (2, 16, 16))):
        dataset = dicom_slice(pixels, number, (1, 1, 1), patient)
        dataset.save_as(Path(folder, f"{number}.dcm"), enforce_file_format=True)


def format_1(patient, secret):
    key = hashlib.sha256(secret).digest()
    return "p-" + hashlib.blake2b(patient.encode(), key=key, digest_size=6).hexdigest()


def test_the_key_is_made_once_for_its_owner_alone(caplog, monkeypatch, tmp_path):
    caplog.set_level("INFO", "medclf")
    name = pseudonym("4711")
    assert re.fullmatch("p-[0-9a-f]{12}-k[0-9a-f]{4}", name) and name == pseudonym("4711")
    assert not name.startswith(format_1("4711", b""))
    assert key_path().stat().st_mode & 0o777 == 0o600
    (told,) = caplog.messages
    assert str(key_path()) in told and KEY_VARIABLE in told
    assert key_path().read_text().strip() not in told
    monkeypatch.setenv(KEY_VARIABLE, "")
    assert pseudonym("4711") == name
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "someone else"))
    assert pseudonym("4711")[:14] != name[:14]


def test_processes_that_start_together_agree_on_the_key():
    code = "from medclf.io.pseudonyms import *; print(flush=True); input(); print(pseudonym(7))"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert {process.communicate()[0].strip() for process in processes} == {pseudonym(7)}


def test_the_variable_comes_first_and_keeps_the_hash_of_format_1(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "a secret")
    name = pseudonym("MRN4711")
    assert name.startswith(format_1("MRN4711", b"a secret") + "-k")
    assert not key_path().parent.exists()
    key_path().parent.mkdir(parents=True)
    key_path().write_text("another")
    assert pseudonym("MRN4711") == name


@pytest.mark.parametrize(
    "content",
    [
        *("clé".encode() + end for end in (b"", b"\n", b"\r\n")),
        codecs.BOM_UTF8 + "clé\r\n".encode(),
        "clé\r\n".encode("utf-16"),
    ],
)
def test_a_key_file_from_any_editor_equals_the_variable(content, monkeypatch):
    key_path().parent.mkdir(parents=True)
    key_path().write_bytes(content)
    name = pseudonym("4711")
    monkeypatch.setenv(KEY_VARIABLE, "clé")
    assert pseudonym("4711") == name


def test_an_empty_key_file_is_refused():
    key_path().parent.mkdir(parents=True)
    key_path().write_text("\n")
    with pytest.raises(MedclfError, match="is empty"):
        pseudonym("4711")


@pytest.mark.parametrize("command", [("rois", "scans", *WHOLE_SLICES), ("features", "scans")])
def test_no_place_for_the_key_stops_the_command(command, medclf_cli, monkeypatch, tmp_path):
    write_scan("scans", "4711")
    (tmp_path / "configuration").write_text("a file, where a folder is needed")
    message = medclf_cli(*command, "--skip-bad", code=1).err
    assert KEY_VARIABLE in message and ".dcm" not in message
    monkeypatch.setenv(KEY_VARIABLE, "a secret")
    medclf_cli(*command)


def test_marks_tell_keys_apart(monkeypatch):
    names = []
    for secret in ("one", "two"):
        monkeypatch.setenv(KEY_VARIABLE, secret)
        names += [pseudonym("4711"), pseudonym("4712").upper()]
    assert len(key_marks(names[:2])) == len(key_marks(names[2:])) == 1
    assert key_marks(names) == {names[0][-4:], names[2][-4:]} and len(key_marks(names)) == 2
    assert key_marks([format_1("4711", b""), "p-7"]) == {""}
    assert key_marks(["", "p-7", "patient 7", "0123456789ab"]) == set()


def test_spellings_of_one_id_give_one_pseudonym():
    people = [
        ("MRN-4711", "mrn4711", " Mrn_004711 ", "MRN 47.11", "MRN4711\0"),
        ("4711", "0004711", "47-11", "4711.0", 4711),
        *[(other,) for other in ("47110", "40711", "1-011", "11-001", "anon1", "anon0", "X", "Ж1")],
    ]
    names = [{pseudonym(spelling) for spelling in spellings} for spellings in people]
    assert all(len(own) == 1 for own in names)
    assert len(set.union(*names) - {None}) == len(people)


def test_a_placeholder_names_no_one_and_needs_no_key():
    for text in ("ANONYMOUS", "anon", "Anonymized", "unknown", "None", "N/A", "0", "000000", "-"):
        assert pseudonym(text) is None, text
    assert pseudonym(None) is None and pseudonym("  ") is None and not key_path().exists()


def test_anonymous_series_with_one_uid_stay_in_their_folders(medclf_cli):
    for seed, name in enumerate(("first", "second", "third")):
        write_scan(f"scans/{name}", "ANONYMOUS", seed)
    medclf_cli("rois", "scans", *WHOLE_SLICES)
    rows = rows_of("rois/index.csv")
    assert sorted(row["patient"] for row in rows) == sorted(["first", "second", "third"] * 2)
