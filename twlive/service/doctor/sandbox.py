"""Tries the SDK as the service runs it: as its user, and inside its sandbox.

The SDK writes logs outside its settings folder. That works from a terminal, and may not there.
"""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from twlive.service.doctor.finding import Finding
from twlive.service.doctor.host import Host
from twlive.sources.walabot.advice import one_line

_NAME = "as the service"
_UNIT = "twlive.service"
_NOT_FOR_A_TRIAL = ("Type", "Exec", "Restart", "Watchdog", "Timeout", "RuntimeDirectory")
"""Settings of how the daemon starts and ends, by the start of their names."""
_PATIENCE_S = 600


def check_sandbox(host: Host, written: Sequence[Path]) -> Iterator[Finding]:
    """`written` are the folders in which the SDK was just seen to write."""
    if not (host.root / "run/systemd/system").is_dir():
        return
    settings = _service_settings(_run("systemctl", "cat", _UNIT).stdout)
    starts = [value for name, value in settings if name == "ExecStart" and value]
    if not starts:
        return
    if "root" not in host.groups:
        yield Finding(
            "note", _NAME, "not tried, since that needs root", "Run `sudo twlive doctor`."
        )
    elif _run("systemctl", "is-active", "--quiet", _UNIT).returncode == 0:
        fix = "`twlive status` shows how it is doing. Or run `sudo systemctl stop twlive` first."
        yield Finding("note", _NAME, "not tried, since the service is running", fix)
    else:
        yield _trial(shlex.split(starts[-1]), settings, written)


def _trial(start: list[str], settings: list[tuple[str, str]], written: Sequence[Path]) -> Finding:
    command = ["systemd-run", "--quiet", "--pipe", "--wait", "--collect"]
    command += [f"--property={k}={v}" for k, v in settings if not k.startswith(_NOT_FOR_A_TRIAL)]
    command += [f"--property=RuntimeMaxSec={_PATIENCE_S}"]
    command += [start[0], "doctor", "--json", "--sensor-only"]
    if "--config" in start[:-1]:
        command += ["--config", start[start.index("--config") + 1]]
    done = _run(*command)
    try:
        findings = [Finding(**fields) for fields in json.loads(done.stdout)]
    except ValueError:
        said = one_line(done.stderr)[-300:] or f"exit status {done.returncode}"
        return Finding("warn", _NAME, f"it did not run: {said}", "See `systemctl cat twlive`.")
    failure = next((finding for finding in findings if finding.verdict == "fail"), None)
    if failure is None:
        return Finding("ok", _NAME, "the SDK gives frames to its user, inside its sandbox")
    if failure.detail.startswith("the SDK cannot") and written:
        folders = shlex.join(map(str, written))
        fix = (
            f"Run `sudo setfacl -R -m u:twlive:rwX {folders}`. Then run `sudo systemctl edit "
            f"twlive`, and add `ReadWritePaths={folders}` under [Service]."
        )
    else:
        fix = (
            "It works outside the sandbox. Run `sudo tools/install.sh` again. To let the SDK "
            "write to another folder, add it as `ReadWritePaths=` with `systemctl edit twlive`."
        )
    return Finding("fail", _NAME, failure.detail, fix)


def _service_settings(text: str) -> list[tuple[str, str]]:
    """The [Service] lines of a unit and its drop-ins, in order, since a name may repeat."""
    sections = re.findall(r"(?ms)^\[Service]$(.*?)(?=^\[|\Z)", text.replace("\\\n", " "))
    return re.findall(r"(?m)^ *(\w+) *= *(.*?) *$", "".join(sections))


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
