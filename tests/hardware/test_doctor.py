"""The doctor over the stand-in SDK, and over mock machines."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from tests.hardware.daemon import TWLIVE
from tests.hardware.standin.sdk import FAULTS, SHUFFLED
from twlive.ranging.tones import exact_tones
from twlive.service.doctor.assumptions import check_assumptions
from twlive.service.doctor.host import Host, check_holders, check_host
from twlive.service.doctor.probe import Burst, probe
from twlive.sources.walabot.launch import Launch

ELF_32, ELF_64 = "\x7fELF\x01", "\x7fELF\x02"
SOUND_MACHINE = {
    "usr/lib/walabot/libWalabotAPI.so": ELF_64,
    "etc/ld.so.conf.d/sdk.conf": "/usr/lib/walabot\n",
    "etc/udev/rules.d/50-walabot.rules": "",
    "var/lib/walabot/db": "",
    "var/lib/dpkg/status": "Package: a\nStatus: install ok unpacked\n\n"
    "Package: walabot-sdk\nStatus: install ok installed\n",
    "sys/class/hwmon/hwmon1/name": "rpi_volt\n",
    "sys/class/hwmon/hwmon1/in0_lcrit_alarm": "0\n",
}


def mock_host(root, files, **facts):
    for name, text in files.items():
        if text is not None:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
    sound = {"machine": "aarch64", "page_bytes": 4096, "groups": frozenset({"plugdev"})}
    return Host(root, **sound | facts)


def troubles(findings):
    return {f.name: f"{f.detail} {f.mend}" for f in findings if f.verdict in ("warn", "fail")}


def doctor(sdk, *flags):
    config = sdk.folder / "config.toml"
    config.touch()
    return subprocess.run(
        [TWLIVE, "doctor", "--config", config, *flags], capture_output=True, text=True
    )


def test_a_sound_sensor_passes_and_its_capture_holds_the_real_frames(install, served, tmp_path):
    done = doctor(install("1.2"), "--json", "--frames", "4", "--save", tmp_path / "bug.npz")
    found = {finding["name"]: finding for finding in json.loads(done.stdout)}
    assert done.returncode == 0
    for name in ("SDK", "C buffers", "frames", "band", "band limit", "internal delay", "buffers"):
        assert found[name]["verdict"] == "ok"
    assert "99th percentile" in found["frame time"]["detail"]
    with np.load(tmp_path / "bug.npz") as capture:
        assert capture["pairs"].tolist() == [list(pair) for pair in SHUFFLED.pairs]
        tones = exact_tones(SHUFFLED, capture["signals"])
    assert len(tones) == 4
    assert all(np.abs(served - frame).max(axis=(1, 2)).min() < 1e-8 for frame in tones)


def test_no_sensor_is_a_failure_with_a_mend_and_no_capture(install, tmp_path):
    sdk = install()
    sdk.set_fault("absent")
    done = doctor(sdk, "--save", tmp_path / "bug.npz")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "no Walabot found" in done.stdout and "Plug it in" in done.stdout
    assert not (tmp_path / "bug.npz").exists()


def test_an_earlier_capture_is_not_overwritten(install, tmp_path):
    (tmp_path / "bug.npz").write_text("earlier")
    done = doctor(install(), "--save", tmp_path / "bug.npz")
    assert done.returncode == 1 and "Name a new .npz file" in done.stderr
    assert (tmp_path / "bug.npz").read_text() == "earlier"


@pytest.mark.parametrize("fault", [fault for fault in FAULTS if fault != "hung"])
def test_each_fault_of_the_sensor_is_named(install, tmp_path, fault):
    sdk = install()
    with sdk.fault(fault):
        findings = list(probe(mock_host(tmp_path, {}), Launch(), frames=3))
    (failure,) = (finding for finding in findings if finding.verdict == "fail")
    assert FAULTS[fault] in failure.detail and failure.mend


@pytest.mark.parametrize(
    ("files", "facts", "name", "words"),
    [
        ({}, {"page_bytes": 16384}, "page size", "kernel8.img"),
        ({"usr/lib/walabot/libWalabotAPI.so": ELF_32}, {}, "word sizes", "32-bit Python"),
        ({"usr/lib/walabot/libWalabotAPI.so": None}, {}, "word sizes", "32-bit Python"),
        ({"etc/ld.so.conf.d/sdk.conf": None}, {}, "loader path", "ldconfig"),
        ({}, {"groups": frozenset({"users"})}, "USB access", "usermod"),
        ({"etc/udev/rules.d/50-walabot.rules": None}, {}, "udev rule", "udevadm"),
        ({"sys/class/hwmon/hwmon1/in0_lcrit_alarm": "1\n"}, {}, "power", "powered USB hub"),
        (
            {"var/lib/dpkg/status": "Package: walabot-sdk\nStatus: install ok half-configured\n"},
            {},
            "SDK package",
            "licence",
        ),
    ],
)
def test_each_fault_of_the_machine_is_named_alone(tmp_path, files, facts, name, words):
    found = troubles(check_host(mock_host(tmp_path, SOUND_MACHINE | files, **facts), Launch()))
    assert list(found) == [name] and words in found[name]


def test_a_suspended_program_that_holds_the_sensor_is_found(tmp_path):
    processes = {
        "proc/7/cmdline": "python3\0demo.py\0",
        "proc/7/maps": "f7000000-f7100000 r-xp 00000000 b3:02 1 /usr/lib/libWalabotAPI.so\n",
        "proc/7/status": "Name:\tpython3\nState:\tT (stopped)\n",
        "proc/8/cmdline": "python\0-B\0/opt/twlive/sources/walabot/worker.py\0{}\0",
        "proc/9/cmdline": "bash\0",
    }
    detail = check_holders(mock_host(tmp_path, processes)).detail
    assert "python3 demo.py (process 7, suspended)" in detail
    assert "worker (process 8)" in detail and "bash" not in detail


def one_buffer(burst):
    return {"tones": burst.tones[:, [-1] * 40]}


def delayed(burst):
    return {"tones": burst.tones * np.exp(-2j * np.pi * burst.sensor.tone_hz * 0.8e-9)}


def motion_filtered(burst):
    return {"tones": np.diff(burst.tones, axis=0)}


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (one_buffer, "buffers"),
        (delayed, "internal delay"),
        (motion_filtered, "motion filter"),
        (lambda burst: {"first_time_s": 1e-9}, "time axis"),
        (lambda burst: {"out_of_band": 1e-3}, "band limit"),
        (lambda burst: {"sensor": replace(burst.sensor, first_bin=400)}, "band"),
    ],
)
def test_each_broken_assumption_is_noticed(served, change, name):
    trigger_s = np.arange(len(served))[:, None] * 0.05 + (0, 0.004)
    burst = Burst(SHUFFLED, served, trigger_s, 0.0, 0.0)
    assert not troubles(check_assumptions(burst))
    assert name in troubles(check_assumptions(replace(burst, **change(burst))))
