"""What the history costs, with made-up results: `python -m tools.benchmarks.history`."""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from twlive.result import Result, Track, ZoneCount
from twlive.room.events import EventFinder
from twlive.room.history.keeper import QUIET_TURNS, WRITE_PERIOD_S
from twlive.room.history.minutes import SAMPLE_S, Diary
from twlive.room.history.report import look_back
from twlive.room.history.store import writing

TWLIVE = Path(sys.executable).with_name("twlive")
ZONES = "bed", "desk", "sofa", "doorway"
DAY_S, DAYS = 86_400, 14
_NO_IMAGE = np.zeros(0, np.float32)


def made_up(at_s: int, began_s: int) -> Result:
    """Two people are in all day. One lies in bed, and one changes zone every five minutes."""
    zone, x_m = ZONES[1 + (at_s + 15) // 300 % 3], math.sin(at_s / 40)
    tracks = (
        Track(1, 1.0, 0.0, 2.0, 0, 0, 30, 0, 0, 2, "still", 13 + x_m, ("bed",), posture="lying"),
        Track(2, x_m, 0.0, 3.0, 0, 0, 30, 0, 0, 3, "moving", None, (zone,), posture="standing"),
    )
    zones = tuple(
        ZoneCount(name, 1, True, "occupied")
        if name in ("bed", zone)
        else ZoneCount(name, 0, False, "clear")
        for name in ZONES
    )
    times_ns = (began_s + at_s) * 10**9, at_s * 10**9
    people = {"tracks": tracks, "zones": zones, "occupancy": "occupied"}
    return Result(0, *times_ns, _NO_IMAGE, _NO_IMAGE, (), (), "none", **people)  # type: ignore[arg-type]


def written_bytes() -> int:
    found = re.search(r"wchar: (\d+)", Path("/proc/self/io").read_text())
    assert found
    return int(found[1])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, config = Path(folder, "history.sqlite"), Path(folder, "config.toml")
        config.write_text('state_dir = "."')
        diary, began_s, before = Diary(), round(time.time()) - DAY_S, written_bytes()
        finder = EventFinder()
        for at_s in range(0, DAY_S, SAMPLE_S):
            result = made_up(at_s, began_s)
            diary.add(replace(result, events=finder.process(result.tracks)))
            if at_s % (WRITE_PERIOD_S * (1 if diary.has_changed else QUIET_TURNS)) == 0:
                with writing(path) as store:
                    store.write(diary.news())
        written_mb, size_mb = (written_bytes() - before) / 1e6, path.stat().st_size / 1e6
        print(f"a day: the file grows by {size_mb:.2f} MB, and {written_mb:.1f} MB are written")
        day_ns = began_s * 10**9, (began_s + DAY_S) * 10**9
        with writing(path) as store:
            day = list(store.read(*day_ns))
            for ago in range(1, DAYS):
                clock_ns = day[0].clock_ns - ago * DAY_S * 10**9
                store.write([minute._replace(watch=ago, clock_ns=clock_ns) for minute in day])

        results = [made_up(at_s // 20, began_s) for at_s in range(12_000)]
        diary, start_s = Diary(), time.process_time()
        for result in results:
            diary.add(result)
        print(f"a frame: {(time.process_time() - start_s) / len(results) * 1e6:.1f} µs")
        start_s = time.process_time()
        json.dumps(look_back(path, *day_ns, None))
        print(f"with {DAYS} days, a day for the page: {time.process_time() - start_s:.2f} s of CPU")
        for options in ([], ["--since", f"{DAYS}d"], ["--json"]):
            command = [str(TWLIVE), "history", "--config", str(config), *options]
            start_s = sum(os.times()[2:4])
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            print(
                f"twlive history {' '.join(options)}: {sum(os.times()[2:4]) - start_s:.2f} s of CPU"
            )


if __name__ == "__main__":
    main()
