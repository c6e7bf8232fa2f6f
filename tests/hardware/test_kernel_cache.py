"""The cache of compiled kernels is disposable, and never serves one that is stale or foreign."""

import importlib
import os
import sys

import pytest

from twlive.support import jit, kernel_cache

SOURCES = {
    "deeper": "GAIN = 400\n",
    "tables": "from made.deeper import GAIN\nPITCH = 32\n",
    "bystander": "COLOUR = 1\n",
    "caller": """
from made import (
    tables,
)
from twlive.support.jit import kernel

@kernel
def total(more: int):
    return tables.PITCH + tables.GAIN + more
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    (package := tmp_path / "made").mkdir()
    for name, text in SOURCES.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(kernel_cache, "_in_use", {})
    monkeypatch.setattr(jit, "_waiting", [])
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    kernel_cache.say_that_starts_will_be_slow.cache_clear()
    return package


def start(is_called_first=False):
    """Imports the modules afresh. Gives the kernel's answer, and whether it came from the cache."""
    kernel_cache.folder_for.cache_clear()
    kernel_cache._text.cache_clear()
    total = importlib.import_module("made.caller").total
    if is_called_first:
        total(1)
    jit.compile_kernels()
    for name in [name for name in sys.modules if name.split(".")[0] == "made"]:
        del sys.modules[name]
    assert len(total.signatures) == 1
    return total(5000), bool(total.stats.cache_hits)


def test_a_change_in_whatever_it_imports_renews_a_kernel_and_no_other_does(package):
    assert start() == (5432, False)
    (package / "bystander.py").write_text("COLOUR = 2\n")
    assert start() == (5432, True)
    (package / "deeper.py").write_text("GAIN = 700\n")
    assert [start(), start()] == [(5732, False), (5732, True)]
    assert len(list(package.glob("__pycache__/made.caller-*"))) == 1


def test_a_kernel_that_is_called_early_finds_what_was_compiled_for_it(package):
    assert [start(), start(is_called_first=True)] == [(5432, False), (5432, True)]


@pytest.mark.parametrize("name", ["*.nbi", "*.nbc", "sealed.txt"])
def test_a_damaged_file_is_compiled_again_and_replaced(package, name):
    start()
    (path,) = package.rglob(name)
    whole = path.read_bytes()
    path.write_bytes(whole[:50] + bytes(len(whole) // 8) + whole[50 + len(whole) // 8 :])
    assert [start(), start()] == [(5432, False), (5432, True)]


@pytest.mark.parametrize("name", ["*.nbc", "made_*", "made.caller-*"])
def test_what_another_user_can_write_is_not_loaded(package, name):
    start()
    (path,) = package.rglob(name)
    path.chmod(0o777)
    assert start() == (5432, False)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_folder_is_not_loaded(package, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(package.parent / "named"))
    assert [start(), start()] == [(5432, False), (5432, True)]
    os.chown(package.parent / "named", 12345, -1)
    assert start() == (5432, False)


def test_a_user_who_cannot_write_to_the_install_gets_its_kernels(package, monkeypatch):
    start()
    monkeypatch.setattr(os, "access", lambda path, _: not path.is_relative_to(package))
    assert start() == (5432, True)
    assert list((package.parent / "home").rglob("*.nbc"))


def test_with_no_folder_to_write_to_it_runs_and_says_so_once(package, caplog):
    (package / "__pycache__").touch()
    (package.parent / "home").touch()
    assert [start(), start()] == [(5432, False)] * 2
    assert caplog.text.count("every start will be slow") == 1


def test_a_full_card_does_not_stop_it(package, monkeypatch, caplog):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    assert start() == (5432, False)
    assert "every start will be slow" in caplog.text
