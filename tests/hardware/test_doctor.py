"""The doctor over the stand-in SDK, and over mock machines."""

import json
import os
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.hardware.daemon import TWLIVE
from tests.hardware.standin.sdk import FAULTS, SHUFFLED, write_signals
from tests.hardware.test_service_files import UNIT
from twlive.config.settings import Config
from twlive.pipeline import Chain, Setup
from twlive.ranging.tones import exact_tones
from twlive.sensor.antennas import ANTENNA_M
from twlive.service.doctor import speed
from twlive.service.doctor.antennas import check_antennas
from twlive.service.doctor.host import Host, check_holders, check_host
from twlive.service.doctor.probe import Burst, probe
from twlive.service.doctor.sandbox import check_sandbox
from twlive.service.doctor.signals import check_assumptions, check_flaws
from twlive.simulation.flaws import Flaws
from twlive.simulation.hardware import Hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import Scene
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


@pytest.mark.slow
def test_a_sound_sensor_passes_and_its_capture_holds_the_real_frames(install, served, tmp_path):
    done = doctor(install("1.2"), "--json", "--frames", "4", "--save", tmp_path / "bug.npz")
    found = {finding["name"]: finding for finding in json.loads(done.stdout)}
    assert done.returncode == 0
    for name in (
        "SDK",
        "C buffers",
        "frames",
        "band",
        "band limit",
        "internal delay",
        "buffers",
        "signals",
    ):
        assert found[name]["verdict"] == "ok"
    assert "99th percentile" in found["frame time"]["detail"]
    with np.load(tmp_path / "bug.npz") as capture:
        assert capture["pairs"].tolist() == [list(pair) for pair in SHUFFLED.pairs]
        tones = exact_tones(SHUFFLED, capture["signals"])
    assert len(tones) == 4
    assert all(np.abs(served - frame).max(axis=(1, 2)).min() < 1e-8 for frame in tones)


@pytest.mark.slow
def test_no_sensor_is_a_failure_with_a_fix_and_no_capture(install, tmp_path):
    sdk = install()
    sdk.set_fault("absent")
    done = doctor(sdk, "--save", tmp_path / "bug.npz")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "no Walabot found" in done.stdout and "Plug it in" in done.stdout
    assert not (tmp_path / "bug.npz").exists()


def test_an_earlier_capture_is_not_overwritten(install, tmp_path):
    (tmp_path / "bug.npz").write_text("earlier")
    done = doctor(install(), "--save", tmp_path / "bug.npz")
    assert done.returncode == 1 and "never overwrites a file" in done.stderr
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
    trigger_s = np.arange(len(served))[:, None] * 0.05 + (0, 0.004, 0.005)
    burst = Burst(SHUFFLED, served, trigger_s, 0.0, 0.0)
    assert not troubles(check_assumptions(burst))
    assert name in troubles(check_assumptions(replace(burst, **change(burst))))


def burst_of(host):
    """What `probe` returns, once its findings have passed."""
    steps = probe(host, Launch(), frames=3)
    try:
        while True:
            assert next(steps).verdict != "fail"
    except StopIteration as end:
        return end.value


def room(flaws):
    radar = Radar(Scene(()), hardware=Hardware(SHUFFLED, flaws=flaws))
    return np.array([radar.tones(0.05 * i) for i in range(20)])


@pytest.mark.parametrize(
    ("flaws", "name", "words"),
    [
        (Flaws(dead_pairs=((4, 7),)), "dead pair", "tx=4 rx=7"),
        (Flaws(noisy_pairs=((17, 8),)), "noisy pair", "tx=17 rx=8"),
        (Flaws(burst_tones=(40, 41, 42)), "interference", "6.81 GHz"),
        (Flaws(near_noise_db=10), "uneven noise", "dB higher"),
        (Flaws(jitter_s=5e-12), "jitter", " ps"),
    ],
)
def test_each_flaw_is_named_alone_with_no_background(flaws, name, words):
    trigger_s = np.arange(20)[:, None] * 0.05 + (0, 0.004, 0.005)
    sound, flawed = (Burst(SHUFFLED, room(f), trigger_s, 0.0, 0.0) for f in (Flaws(), flaws))
    assert not troubles(check_flaws(sound, Setup(SHUFFLED)))
    found = troubles(check_flaws(flawed, Setup(SHUFFLED)))
    assert list(found) == [name] and words in found[name]


@pytest.mark.slow
def test_the_command_names_pairs_that_give_zeros(install):
    sdk, tones = install(), room(Flaws())
    tones[:, [SHUFFLED.pairs.index(pair) for pair in ((1, 2), (4, 7))]] = 0
    write_signals(sdk.signals, tones)
    done = doctor(sdk)
    assert done.returncode == 0, done.stdout
    (line,) = (line for line in done.stdout.splitlines() if "dead pair" in line)
    assert line.startswith("warn") and "tx=1 rx=2" in line and "tx=4 rx=7" in line


def test_the_load_counts_work_that_is_due_only_now_and_then(monkeypatch):
    clock, process = SimpleNamespace(now_ns=0, worked_ns=0), Chain.process

    def each_second_costs_two(chain, frame):
        if frame.mono_ns - clock.worked_ns >= 10**9:
            clock.worked_ns, clock.now_ns = frame.mono_ns, clock.now_ns + 2 * 10**9
        return process(chain, frame)

    monkeypatch.setattr(Chain, "process", each_second_costs_two)
    monkeypatch.setattr(speed, "time", SimpleNamespace(monotonic_ns=lambda: clock.now_ns))
    assert speed.check_speed(Config()).verdict == "warn"


PLACES_M = np.array(list(ANTENNA_M.values()))


@pytest.mark.parametrize(
    ("places", "mirrored", "verdict", "words"),
    [
        (PLACES_M, False, "ok", "as m, match"),
        (1000 * PLACES_M + (5, -16, 2), False, "ok", "as mm, match"),
        (100 * PLACES_M * (-1, 1, 1), False, "warn", "mirrored = true"),
        (100 * PLACES_M * (-1, 1, 1), True, "ok", "other sign"),
        (PLACES_M, True, "warn", "mirrored = false"),
        (PLACES_M + 0.01 * np.eye(18, 3, -16) * (1, 0, 0), False, "warn", "antenna 17 9 mm"),
        (PLACES_M * (1, -1, 1), False, "warn", "Directions may be wrong"),
        (None, False, "note", "does not say"),
    ],
)
def test_our_antennas_are_held_against_the_sdks(places, mirrored, verdict, words):
    finding = check_antennas(places, mirrored)
    assert finding.verdict == verdict and words in f"{finding.detail} {finding.mend}"


@pytest.mark.parametrize(
    ("said", "heard"),
    [(PLACES_M, PLACES_M), (0 * PLACES_M, None), (None, None)],
    ids=["places", "zeros", "an error"],
)
def test_the_sdk_is_asked_for_its_antennas(install, said, heard):
    sdk = install()
    if said is not None:
        said.tofile(sdk.folder / "antennas")
    np.testing.assert_equal(burst_of(Host()).antennas, heard)


def test_a_crash_in_the_undocumented_call_costs_nothing_else(install):
    install().set_fault("crash_locating")
    burst = burst_of(Host())
    assert burst.antennas is None and len(burst.tones) == 3


# It notes its properties, and runs the command with a log folder that the SDK cannot use.
SYSTEMD_RUN = """#!/bin/sh
while [ "${{1#--}}" != "$1" ]; do echo "$1" >>"$0.options"; shift; done
[ -e "$0.sandboxed" ] && ln -sfn nowhere '{logs}'
exec "$@"
"""


@pytest.mark.slow
def test_the_sdk_is_tried_with_the_services_settings(install, tmp_path, monkeypatch):
    """With stand-ins for systemd's commands. `make emulate` does it under the real ones."""
    sdk = install()
    (tmp_path / "log").mkdir()
    (sdk.folder / "logs").symlink_to(tmp_path / "log")
    drop_in = f"[Service]\nExecStart=\nExecStart={TWLIVE} run --config {tmp_path}/config\nNice=3\n"
    files = {
        "run/systemd/system/units": "",
        "config": "",
        "unit": UNIT.read_text() + drop_in,
        "bin/systemctl": f'#!/bin/sh\n[ "$1" = cat ] && cat {tmp_path}/unit\n',
        "bin/systemd-run": SYSTEMD_RUN.format(logs=sdk.folder / "logs"),
    }
    root = mock_host(tmp_path, files, groups=frozenset({"root"}))
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    written = burst_of(Host()).written
    assert tmp_path / "log" in written

    assert "sudo" in next(check_sandbox(mock_host(tmp_path, {}), written)).mend
    assert next(check_sandbox(root, written)).verdict == "ok"
    options = (tmp_path / "bin/systemd-run.options").read_text()
    for setting in ("User=twlive", "ProtectSystem=strict", "DevicePolicy=closed", "Nice=3"):
        assert f"--property={setting}\n" in options
    assert not any(name in options for name in ("RuntimeDirectory", "Restart", "WantedBy"))

    (tmp_path / "bin/systemd-run.sandboxed").touch()
    (finding,) = check_sandbox(root, written)
    assert finding.verdict == "fail" and "cannot write its log" in finding.detail
    assert f"{tmp_path}/log" in finding.mend.partition("ReadWritePaths=")[2]
