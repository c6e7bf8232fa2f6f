"""Results as CSV: a row for each target, or for each person. A frame without any has no row."""

import codecs
import csv
import json
from collections.abc import Generator, Iterable
from pathlib import Path

from twlive.files.export import kinds
from twlive.result import Result
from twlive.support.atomic import replacing


def to_targets(path: Path, first: Result, results: Iterable[Result]) -> Generator[Result]:
    with replacing(path, kinds.TARGETS) as file:
        file.write(f"{kinds.TARGETS_HEADER}\n".encode())
        for frame, result in enumerate(results):
            when = ",".join(map(str, _when(frame, result, first)))
            for x_m, y_m, z_m, snr_db in result.targets:
                file.write(f"{when},{x_m:.3f},{y_m:.3f},{z_m:.3f},{snr_db:.1f}\n".encode())
            yield result


def to_tracks(path: Path, first: Result, results: Iterable[Result]) -> Generator[Result]:
    with replacing(path, kinds.TRACKS) as file:
        # Without the byte-order mark, Excel garbles a zone called Küche.
        table = csv.writer(codecs.getwriter("utf-8-sig")(file), lineterminator="\n")
        table.writerow(kinds.TRACKS_HEADER.split(","))
        for frame, result in enumerate(results):
            when = _when(frame, result, first)
            for track in result.tracks:
                place_m = track.x_m, track.y_m, track.z_m, track.range_m
                motion = track.vx_m_s, track.vz_m_s, track.breaths_per_minute
                numbers = *place_m, *(track.plan_m or (None, None)), *motion, track.confidence
                cells = ("" if number is None else f"{number:.3f}" for number in numbers)
                names = map(as_text, (track.zones, result.flags))
                table.writerow([*when, track.id, track.activity, *cells, *names])
            yield result


def _when(frame: int, result: Result, first: Result) -> tuple[int, int, int, str]:
    return frame, result.seq, result.time_ns, f"{(result.mono_ns - first.mono_ns) / 1e9:.6f}"


def as_text(names: tuple[str, ...]) -> str:
    """No spreadsheet takes a JSON list for a formula or a date. Some split cells at a semicolon."""
    return json.dumps(names, ensure_ascii=False).replace(";", r"\u003b")
