"""The cache of compiled kernels is disposable, and never serves one that is out of date."""

import importlib
import sys

import numba
import pytest
from numba.core import caching

from twlive.support import jit

SOURCES = {
    "tables": "import numpy as np\nPITCH = 2\nPLACES = np.array([30])\nGAIN = 400\n",
    "callee": "from twlive.support.jit import kernel\n@kernel\ndef offset():\n    return 5000\n",
    "caller": """
import tables
from callee import offset
from tables import PITCH, PLACES
from twlive.support.jit import kernel

@kernel
def total():
    return PITCH + PLACES[0] + tables.GAIN + offset()
""",
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports the modules afresh. Gives the kernel's answer, and whether it came from the cache."""
    for name, text in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    jit._say_that_starts_will_be_slow.cache_clear()

    def start():
        total = importlib.import_module("caller").total
        answer = total()
        for name in SOURCES:
            del sys.modules[name]
        return answer, bool(total.stats.cache_hits)

    return start


@pytest.mark.parametrize(
    ("module", "old", "new", "answer"),
    [
        ("tables", "2", "7", 5437),
        ("tables", "30", "70", 5472),
        ("tables", "400", "700", 5732),
        ("callee", "5000", "7000", 7432),
    ],
)
def test_a_change_in_another_file_renews_a_kernel(start, tmp_path, module, old, new, answer):
    assert [start(), start()] == [(5432, False), (5432, True)]
    (tmp_path / f"{module}.py").write_text(SOURCES[module].replace(old, new))
    assert [start(), start()] == [(answer, False), (answer, True)]


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeros": lambda data: bytes(len(data)),
    "hole": lambda data: data[:150] + bytes(len(data) // 8) + data[150 + len(data) // 8 :],
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_compiled_again_and_replaced(start, tmp_path, suffix, damage):
    start()
    (path,) = tmp_path.glob(f"__pycache__/caller.*.{suffix}")
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [start(), start()] == [(5432, False), (5432, True)]


def test_with_no_folder_to_write_to_it_runs_and_says_so_once(start, tmp_path, monkeypatch, caplog):
    (tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    assert [start(), start()] == [(5432, False)] * 2
    assert caplog.text.count("every start will be slow") == 1


def test_a_full_card_does_not_stop_it(start, monkeypatch, caplog):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", full)
    assert start() == (5432, False)
    assert "every start will be slow" in caplog.text
