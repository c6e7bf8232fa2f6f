"""twlive as pip installs it, each way in an empty environment and run from another folder.

    python -m tools.checks.installs [wheel] [git] [subscriber] [floors]

`wheel` and `git` run the demo with no extra installed. `git` sees only what is committed.
`subscriber` has twlive without its dependencies, and three libraries, read a simulation.
`floors` runs the stream's and the files' tests on the oldest version of each dependency allowed.
"""

import os
import subprocess
import sys
import tempfile
import time
import tomllib
import venv
from itertools import chain
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
FLOOR_TESTS = ("tests/stream", "tests/files", "tests/mqtt", "tests/hardware/test_kernel_cache.py")
READ_A_FRAME = """
import sys
from twlive.stream import Subscriber

with Subscriber(sys.argv[1]) as frames:
    assert next(iter(frames)).clean.shape == (91, 37)
"""


def install(folder: Path, *requirements: str | Path) -> Path:
    """Gives the folder of the new environment's commands."""
    venv.create(folder / "venv", with_pip=True)
    commands = folder / "venv/bin"
    pip: list[str | Path] = [commands / "pip", "--disable-pip-version-check", "install", "--quiet"]
    subprocess.run([*pip, *requirements], cwd=folder, check=True)
    return commands


def try_as_a_user(commands: Path, folder: Path) -> None:
    def run(name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [str(commands / name), *arguments]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)

    print(f"{len(run('pip', 'freeze').stdout.splitlines())} packages")
    demo = run("twlive", "demo", "--terminal", "--frames=60", f"--endpoint=ipc://{folder}/s")
    if demo.returncode or "Traceback" in demo.stderr or not demo.stdout:
        sys.exit(f"error: the demo failed:\n{demo.stderr}")
    print(demo.stdout.splitlines()[-1])
    for extra, command in {
        "mqtt": ("twlive", "mqtt", "--broker=localhost"),
        "train": ("twlive-train", "evaluate"),
    }.items():
        if f"twlive[{extra}]" not in (said := run(*command).stderr):
            sys.exit(f"error: `{' '.join(command)}` does not name its extra:\n{said}")


def wheel(folder: Path) -> None:
    # `build` makes the wheel from a source archive, and so checks that too.
    build: list[str | Path] = [sys.executable, "-m", "build", "--outdir", folder, CHECKOUT]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    try_as_a_user(install(folder, *folder.glob("*.whl")), folder)


def git(folder: Path) -> None:
    try_as_a_user(install(folder, f"git+{CHECKOUT.as_uri()}"), folder)


def subscriber(folder: Path) -> None:
    commands = install(folder, "numpy", "pyzmq", "msgpack")
    subprocess.run([commands / "pip", "install", "--quiet", "--no-deps", CHECKOUT], check=True)
    size = sum(path.lstat().st_size for path in (folder / "venv").rglob("*"))
    endpoint = f"ipc://{folder}/s"
    daemon = [str(Path(sys.executable).with_name("twlive")), "run", "--source=sim"]
    with subprocess.Popen([*daemon, f"--endpoint={endpoint}"], cwd=folder) as running:
        try:
            reader: list[str | Path] = [commands / "python", "-c", READ_A_FRAME, endpoint]
            subprocess.run(reader, cwd=folder, check=True, timeout=600)
        finally:
            running.terminate()
    print(f"the environment takes {size / 1e6:.0f} MB")


def floors(folder: Path) -> None:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    declared = chain(project["dependencies"], *project["optional-dependencies"].values())
    pins = [requirement.replace(">=", "==") for requirement in declared if ">=" in requirement]
    testers = "pytest", "hypothesis", "foxglove-schemas-protobuf"
    commands = install(folder, "--only-binary=:all:", *pins, *testers, "--editable", CHECKOUT)
    own_kernels = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    tests: list[str | Path] = [commands / "pytest", "--quiet", *FLOOR_TESTS]
    subprocess.run(tests, cwd=CHECKOUT, env=own_kernels, check=True)


def main() -> None:
    checks = {check.__name__: check for check in (wheel, git, subscriber, floors)}
    if set(sys.argv[1:]) - checks.keys():
        sys.exit(__doc__)
    for name in sys.argv[1:] or checks:
        begun_s = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            checks[name](Path(folder))
        print(f"{name} passed in {time.monotonic() - begun_s:.0f} s")


if __name__ == "__main__":
    main()
