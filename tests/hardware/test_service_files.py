"""The unit, its config and the install script. `make emulate` runs them under a real systemd."""

import re
import shutil
import subprocess
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.hardware.daemon import TWLIVE
from twlive.config.file import load_config

REPOSITORY = Path(__file__).parents[2]
UNIT = REPOSITORY / "systemd/twlive.service"

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="no systemd-analyze")
each_unit = pytest.mark.parametrize(
    "path", [UNIT, UNIT.with_stem("twlive-mqtt")], ids=["run", "mqtt"]
)


def run(*command):
    return subprocess.run(command, capture_output=True, text=True)


@needs_systemd
@each_unit
def test_the_unit_verifies_without_a_word(tmp_path, path):
    unit = tmp_path / path.name
    unit.write_text(path.read_text().replace("/opt/twlive/venv/bin/twlive", str(TWLIVE)))
    done = run("systemd-analyze", "verify", unit)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@needs_systemd
@each_unit
def test_the_units_exposure_is_three_or_less(path):
    report = run("systemd-analyze", "security", "--offline=true", path).stdout
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1]) <= 3.0


def test_the_sockets_folder_outlasts_a_stop_and_any_cache_lies_where_the_unit_may_write():
    settings = dict(re.findall(r"(?m)^(?:Environment=)?(\w+)=(.*)", UNIT.read_text()))
    assert settings["RuntimeDirectoryPreserve"] == "yes"
    assert settings["XDG_CACHE_HOME"] == f"/var/cache/{settings['CacheDirectory']}"


def test_the_version_is_the_changelogs_newest_and_each_release_has_a_number():
    versions = re.findall(r"(?m)^## (.*)", (REPOSITORY / "CHANGELOG.md").read_text())
    numbers = [tuple(map(int, version.split("."))) for version in versions]
    assert numbers == sorted(set(numbers), reverse=True)
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    assert project["version"] == versions[0]


def test_the_example_config_changes_no_default_and_each_of_its_keys_is_real(tmp_path):
    example, empty, filled = REPOSITORY / "systemd/config.toml", tmp_path / "a", tmp_path / "b"
    empty.touch()
    assert load_config(example).model_dump() == load_config(empty).model_dump()
    filled.write_text(re.sub(r"(?m)^#(?=\S)", "", example.read_text()))
    config = load_config(filled)
    assert config.walabot.python and config.curve and config.rate_hz == 10


@pytest.mark.parametrize("arguments", [["--sdk"], ["--purge"], ["--uninstall", "now"]])
def test_the_install_script_refuses_what_it_does_not_understand(arguments):
    done = run(REPOSITORY / "tools/install.sh", *arguments)
    assert done.returncode == 2 and done.stderr.startswith("usage:")


def test_the_pi_pages_pattern_finds_the_sdk_under_its_known_names():
    pattern = re.search(r"install.sh --sdk ~/(\S+)", (REPOSITORY / "docs/pi.md").read_text())[1]
    for name in ("walabot_maker_1.0.34_raspberry_arm32.deb", "WalabotSDK.deb"):
        assert fnmatchcase(name, pattern)


def test_only_missing_system_packages_are_installed(tmp_path, monkeypatch):
    stand_ins = {
        "dpkg-query": 'case "$*" in *present) echo installed;; *removed) echo config-files;; esac',
        "apt-get": f'echo "$*" >>{tmp_path}/asked',
        "sudo": 'exec "$@"',
    }
    for name, script in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    assert run(REPOSITORY / "tools/system_packages.sh", "present").returncode == 0
    assert not (tmp_path / "asked").exists()
    run(REPOSITORY / "tools/system_packages.sh", "absent", "present", "removed")
    assert (tmp_path / "asked").read_text().endswith("--no-install-recommends absent removed\n")


def installer_runs(folder, commands, **stand_ins):
    """`commands` with the install script's functions, on `folder` and stand-ins for the system."""
    functions = (REPOSITORY / "tools/install.sh").read_text().partition('\ncase "$#')[0]
    places = f"prefix={folder} bridge_config={folder}/mqtt.env"
    system = "".join(f"{name}() {{ {body}; }}\n" for name, body in stand_ins.items())
    (folder / "install.sh").write_text(f"{functions}\n{places}\n{system}{commands}")
    return run("bash", folder / "install.sh")


@pytest.mark.parametrize(
    "known, is_enabled, options, added",
    [
        ("--tls", "true", "--broker ha:1883", "--no-tls "),
        ("--tls", "true", "--broker ha --ca-file ca.crt", ""),
        ("--tls", "false", "--broker ha:1883", ""),
        ("--tls / --no-tls", "true", "--broker ha:1883", ""),
    ],
)
def test_only_a_bridge_that_ran_in_clear_is_kept_so(tmp_path, known, is_enabled, options, added):
    (twlive := tmp_path / "venv/bin/twlive").parent.mkdir(parents=True)
    twlive.write_text(f"#!/bin/sh\necho '{known}'")
    twlive.chmod(0o755)
    (env := tmp_path / "mqtt.env").write_text(f'# See --tls.\nOPTIONS="{options}"\n')
    upgrade = "if bridge_runs_in_clear_by_default; then keep_bridge_in_clear; fi"
    assert installer_runs(tmp_path, upgrade, systemctl=is_enabled).returncode == 0
    assert env.read_text() == f'# See --tls.\nOPTIONS="{added}{options}"\n'


@pytest.mark.parametrize(
    "said, status", [("connected to the broker", 0), ("error: it does not answer in TLS.", 1)]
)
def test_an_install_fails_with_the_message_of_a_bridge_that_does(tmp_path, said, status):
    system = {"systemctl": "true", "sleep": "true", "journalctl": f"echo '{said}'"}
    done = installer_runs(tmp_path, "restart_bridge", **system)
    assert (done.returncode, said in done.stderr) == (status, bool(status))
