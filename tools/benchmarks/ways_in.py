"""What each way in costs, and a daemon with its readers, beside the last release in one run.

Each command runs as a user runs it, in a process of its own, with its kernels compiled. Times are
processor times, of all its threads.
"""

import asyncio
import hmac
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import aiohttp
import typer
import zmq

from tools.baseline.build import CHECKOUT, LAST_RELEASE, tree_of
from twlive.files.recording.writer import write_recording
from twlive.sensor.frame import Frame
from twlive.simulation import Build, Person, simulate
from twlive.simulation.scenes import stroll_scene
from twlive.training.report import markdown_table

RATE_HZ, FEW = 20, 20
SETTLE_S = 6.0
"""A daemon's readers have this long to start, before anything is counted."""
_TWLIVE = "from twlive.cli.main import main; main()"
_REPLAY = "from twlive.cli.replay import main; main()"
_PROCESS = "import sys, twlive\nfor _ in twlive.process(sys.argv[1]): pass"
_EXPORTS = ("npz", "csv", "mcap", "gif", "png")
Process = subprocess.Popen[str]


def write_take(path: Path, frames: int) -> None:
    """A walker and someone still. It goes to and fro, so that nobody jumps."""
    scene = stroll_scene()
    scene = replace(scene, bodies=(*scene.bodies, Person(((-1.2, 3.8),), Build(seed=1))))
    take = simulate(scene, min(frames / RATE_HZ, 50), RATE_HZ)
    tones = [frame.tones for frame in take.frames()]
    tones += tones[::-1]
    times_ns = (seq * 10**9 // RATE_HZ for seq in range(frames))
    made = [Frame(seq, ns, ns, tones[seq % len(tones)]) for seq, ns in enumerate(times_ns)]
    write_recording(path, [take.setup(), *made], "benchmark")


@contextmanager
def running(tree: Path, code: str, *arguments: object) -> Iterator[Process]:
    """With a state and sockets of its own, so that it meets no real daemon."""
    with tempfile.TemporaryDirectory() as home:
        places = dict.fromkeys(("XDG_STATE_HOME", "XDG_RUNTIME_DIR", "TWLIVE_SERVICE_DIR"), home)
        with subprocess.Popen(
            [sys.executable, "-c", code, *map(str, arguments)],
            cwd=home,
            env=os.environ | places | {"PYTHONPATH": str(tree)},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.terminate()


def spent_s(process: Process) -> float:
    """It also works for one that has ended, until it is waited for."""
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_mb(process: Process) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def to_the_end_s(tree: Path, code: str, *arguments: object, stream: str | None = None) -> float:
    """With `stream`, every topic is read there."""
    with running(tree, code, *arguments) as process, zmq.Context().socket(zmq.SUB) as reader:
        if stream:
            reader.subscribe(b"")
            reader.connect(stream)
        while not (end := os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG)):
            while reader.poll(50):
                reader.recv()
        if end.si_status:
            raise SystemExit(f"{arguments} failed with the build in {tree}.")
        return spent_s(process)


def act_as_page(viewer: Process, is_done: Callable[[dict[str, Any]], bool], rate_hz: float) -> None:
    """Ask for snapshots as the page does, until `is_done` with one."""
    assert viewer.stdout
    page, token = re.findall(r"(.*)/\?token=(\w+)", viewer.stdout.readline())[0]

    async def ask() -> None:
        async with aiohttp.ClientSession() as session:
            challenge = await (await session.get(f"{page}/challenge")).read()
            proof = hmac.new(token.encode(), challenge, "sha256").hexdigest()
            async with session.ws_connect(f"{page}/live?proof={proof}") as link:
                await link.send_json({})
                while not is_done(await link.receive_json()):
                    await asyncio.sleep(1 / rate_hz)
                    await link.send_json({})

    asyncio.run(ask())


def review_s(tree: Path, take: Path) -> float:
    """Until every frame can be shown."""
    with running(tree, _TWLIVE, "view", take, "--port", 0) as viewer:
        act_as_page(viewer, lambda snapshot: snapshot.get("take", {}).get("finished"), 60)
        return spent_s(viewer)


def way_s(way: str, tree: Path, take: Path) -> float:
    if way == "process":
        return to_the_end_s(tree, _PROCESS, take)
    if way == "replay":
        stream = f"ipc://{take.parent}/replay"
        options = "--speed", "max", "--lossless", "--endpoint", stream
        return to_the_end_s(tree, _REPLAY, take, *options, stream=stream)
    if way == "review":
        return review_s(tree, take)
    return to_the_end_s(tree, _REPLAY, take, "--export", f"out.{way}")


def daemon_figures(tree: Path, take: Path, seconds: float) -> dict[str, float]:
    """It plays the take at its own pace, so a frame also pays for waking with cold caches."""
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
    stream = "--endpoint", f"ipc://{take.parent}/stream"
    control = "--control", f"ipc://{take.parent}/control"
    mosquitto = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    if not mosquitto:
        raise SystemExit("The bridge needs mosquitto. Run `make packages`.")
    with ExitStack() as stack:

        def twlive(*arguments: object) -> Process:
            return stack.enter_context(running(tree, _TWLIVE, *arguments))

        broker = subprocess.Popen([mosquitto, "-p", str(port)], stderr=subprocess.DEVNULL)
        stack.enter_context(broker)
        stack.callback(broker.terminate)
        parts = {"daemon": twlive("run", "--source", take, *stream, *control)}
        while not (take.parent / "control").exists() and parts["daemon"].poll() is None:
            time.sleep(0.1)
        parts["viewer"] = twlive("view", "--port", 0, *stream)
        parts["bridge"] = twlive("mqtt", "--broker", f"127.0.0.1:{port}", *stream)
        parts["recorder"] = twlive("record", "take.mcap", *control)
        marks: list[tuple[int, list[float]]] = []

        def has_enough(snapshot: dict[str, Any]) -> bool:
            seq = int((snapshot["frame"] or {"seq": 0})["seq"])
            if seq >= RATE_HZ * (SETTLE_S + seconds * len(marks)):
                marks.append((seq, [*map(spent_s, parts.values())]))
            return len(marks) == 2

        act_as_page(parts["viewer"], has_enough, 60)
        (first, before_s), (last, after_s) = marks
        if ended := [name for name, part in parts.items() if part.poll() is not None]:
            raise SystemExit(f"The {ended[0]} of the build in {tree} has ended early.")
        each_ms = {
            f"the {name}, ms a frame": 1e3 * (after - before) / (last - first)
            for name, before, after in zip(parts, before_s, after_s, strict=True)
        }
        total = {"all four, ms a frame": sum(each_ms.values())}
        return each_ms | total | {"the daemon's peak, MB": peak_mb(parts["daemon"])}


def main(
    ways: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None,
    frames: Annotated[int, typer.Option(help="Of the long take.", min=400)] = 2000,
) -> None:
    ways = ways or ["process", "replay", "review", *_EXPORTS, "daemon"]
    trees = CHECKOUT, tree_of(LAST_RELEASE)
    with tempfile.TemporaryDirectory() as folder:
        short, long = Path(folder, "short.mcap"), Path(folder, "long.mcap")
        write_take(short, FEW)
        write_take(long, frames)
        for tree in trees:
            way_s("process", tree, short)  # which compiles its kernels
        rows = [["way in", "start, s", "release", "ms a frame", "release", "ratio"]]
        for way in (way for way in ways if way != "daemon"):
            starts_s = [min(way_s(way, tree, short) for _ in range(2)) for tree in trees]
            ours_ms, theirs_ms = (
                1e3 * (way_s(way, tree, long) - start_s) / (frames - FEW)
                for tree, start_s in zip(trees, starts_s, strict=True)
            )
            figures = *starts_s, ours_ms, theirs_ms, ours_ms / theirs_ms
            rows.append([f"export to .{way}" if way in _EXPORTS else way, *map(_cell, figures)])
        print(markdown_table(rows), end="\n\n", flush=True)
        if "daemon" in ways:
            seconds = min(frames / RATE_HZ - 2 * SETTLE_S, 40)
            ours, theirs = (daemon_figures(tree, long, seconds) for tree in trees)
            rows = [[k, *map(_cell, (ours[k], theirs[k], ours[k] / theirs[k]))] for k in ours]
            print(markdown_table([["with its readers", "now", "release", "ratio"], *rows]))


def _cell(figure: float) -> str:
    return f"{figure:.0f}" if figure >= 100 else f"{figure:.2f}"


if __name__ == "__main__":
    typer.run(main)
