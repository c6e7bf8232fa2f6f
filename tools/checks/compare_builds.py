"""Export one simulated capture here and with another build's twlive-replay, and compare them.

python -m tools.checks.compare_builds COMMAND...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from twlive.files.importers.capture import write_capture
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.support.arrays import Reals

FRAMES = 20
TOLERANCE = 1e-3
"""Of a frame's peak. The builds round float32 sums in different orders."""


def export(command: list[str], capture: Path) -> dict[str, Reals]:
    output = capture.with_name("export.npz")
    subprocess.run([*command, str(capture), "--export", str(output)], check=True)
    with np.load(output) as arrays:
        images = {name: arrays[name] for name in ("raw", "clean", "profile", "tracks")}
    output.unlink()
    return images


def main() -> None:
    radar, times_s = Radar(demo_scene()), 0.2 * np.arange(FRAMES)
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "capture.npz")
        tones = np.array([radar.tones(time_s) for time_s in times_s])
        write_capture(capture, radar.sensor, tones, times_s, radar.background())
        ours = export([str(Path(sys.executable).with_name("twlive-replay"))], capture)
        theirs = export(sys.argv[1:], capture)
    tracks, their_tracks = ours.pop("tracks"), theirs["tracks"]
    same_rows = len(tracks) > 0 and tracks.shape == their_tracks.shape
    if not (same_rows and np.allclose(tracks, their_tracks, atol=0.01, equal_nan=True)):
        sys.exit(f"error: the tracks differ: {len(tracks)} rows here, {len(their_tracks)} there")
    print(f"tracks: {len(tracks)} rows agree to 1 cm")
    for name, values in ours.items():
        rows, their_rows = values.reshape(FRAMES, -1), theirs[name].reshape(FRAMES, -1)
        error = np.abs(their_rows - rows).max(axis=1) / rows.max(axis=1).clip(min=1)
        print(f"{name}: {FRAMES} frames differ by at most {error.max():.1e} of their peak")
        if not error.max() <= TOLERANCE:
            sys.exit(f"error: that is over {TOLERANCE:g}")


if __name__ == "__main__":
    main()
