"""An output replaces only an earlier output of its own kind, and a failure leaves nothing."""

import errno
import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.files.samples import BIN, PRO, TINY, csv_text, random_tones, save_capture, signals_of
from tests.files.test_export import RESULTS
from tests.files.test_recorder import record
from twlive.errors import UserError
from twlive.files.export.outputs import check_outputs, write_outputs
from twlive.support import kinds
from twlive.support.atomic import check_output, replacing

FIXTURES = Path(__file__).parents[1] / "fixtures"
SIGNALS = signals_of(TINY, random_tones(TINY, 2))


def export(path, results=RESULTS):
    check_outputs([path], [])
    write_outputs(results, [path])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def annotated_export(path):
    export(path)
    np.savez(path, **np.load(path), labels=[1, 0, 1])


def read_only_export(path):
    export(path)
    path.chmod(0o400)


def photo(path):
    Image.new("P", (840, 430)).save(path)


@pytest.mark.parametrize(
    "name, make, message",
    [
        ("take.npz", lambda path: save_capture(path, TINY, SIGNALS), "is not an export"),
        ("take.npz", lambda path: path.write_text("notes"), "is not an export"),
        ("take.npz", annotated_export, "is not an export"),
        ("take.npz", read_only_export, "read-only"),
        ("take.csv", lambda path: path.write_text(csv_text(TINY, SIGNALS[0])), "is not an export"),
        ("take.mcap", record, "is not an export"),
        (
            "old.mcap",
            lambda path: shutil.copy(FIXTURES / "recording-v1.mcap", path),
            "not an export",
        ),
        ("take.gif", photo, "is not an exported picture"),
        ("take.png", photo, "is not an exported picture"),
        ("take.png", lambda path: photo(path.with_stem("take-000001")), "take-000001.png exists"),
    ],
)
def test_an_export_leaves_the_users_file_alone(tmp_path, name, make, message):
    make(tmp_path / name)
    before = contents(tmp_path)
    with pytest.raises(UserError, match=message):
        export(tmp_path / name)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["a.npz", "a.csv", "a.tracks.csv", "a.mcap", "a.gif", "a.png"])
@pytest.mark.parametrize("frames", [1, 2])
def test_an_export_replaces_all_of_an_earlier_one(tmp_path, name, frames):
    again, fresh = tmp_path / "again", tmp_path / "fresh"
    for folder in (again, fresh):
        folder.mkdir()
    (again / name).touch()  # as mktemp leaves it
    export(again / name, RESULTS[:1])
    export(again / name)
    for folder in (again, fresh):
        export(folder / name, RESULTS[-frames:])
    assert contents(again) == contents(fresh)


@pytest.mark.parametrize(
    "kind, own",
    [
        (kinds.MODEL, "model-v1.safetensors"),
        (kinds.CALIBRATION, "calibration-v1.json"),
        (kinds.NEW, None),
    ],
)
@pytest.mark.parametrize(
    "name", ["model-v1.safetensors", "calibration-v1.json", "recording-v1.mcap"]
)
def test_each_kind_replaces_only_its_own(tmp_path, kind, own, name):
    path = Path(shutil.copyfile(FIXTURES / name, tmp_path / "output"))
    if name == own:
        with replacing(path, kind) as file:
            file.write(b"new")
        assert path.read_bytes() == b"new"
    else:
        with pytest.raises(UserError, match="output exists"):
            check_output(path, kind)


@pytest.mark.parametrize("nameless_files", [True, False])
def test_a_file_that_appears_during_the_work_is_kept(tmp_path, monkeypatch, nameless_files):
    if not nameless_files:  # as on FAT
        monkeypatch.setattr(os, "O_TMPFILE", os.O_DIRECTORY)
    with pytest.raises(UserError, match="left alone"), replacing(tmp_path / "a", kinds.MODEL):
        (tmp_path / "a").write_text("mine")
    with replacing(tmp_path / "b", kinds.MODEL) as file:
        file.write(b"new")
    assert contents(tmp_path) == {"a": b"mine", "b": b"new"}


def test_a_killed_writer_leaves_nothing(tmp_path):
    script = (
        "import os, pathlib, sys; from twlive.support import atomic, kinds\n"
        "with atomic.replacing(pathlib.Path(sys.argv[1]), kinds.NEW): os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "a"]).returncode == -9
    assert not contents(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", [["twlive", "import", "a.npz", "-o"], ["twlive-replay", "a.npz", "--export"]]
)
def test_a_failed_write_names_its_file(tmp_path, command):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    signals = signals_of(PRO, random_tones(PRO, 1)).astype(np.float32).repeat(50, axis=0)
    save_capture(tmp_path / "a.npz", PRO, signals)
    arguments = [BIN / command[0], *command[1:], "out.npz"]
    done = subprocess.run(arguments, cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True)
    assert f"cannot write out.npz: {os.strerror(errno.EFBIG)}" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.npz"]
