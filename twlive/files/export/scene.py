"""Results as MCAP for Foxglove and Lichtblick: the images, the scatterers and the people.

Their axes are right-handed with z up, so the plan's x and z become x and y.
"""

import math
from collections.abc import Generator, Iterable
from pathlib import Path

from foxglove import messages as fox
from mcap.writer import Writer

from twlive.files.export import kinds
from twlive.result import Result, Track
from twlive.support.arrays import Reals
from twlive.support.atomic import replacing

_POINT_FIELDS = [
    fox.PackedElementField(name=name, offset=4 * at, type=fox.PackedElementFieldNumericType.Float32)
    for at, name in enumerate(("x", "z", "y", "amplitude"))
]
_COUNTS_PER_FLOOR = 200
"""Lichtblick shows any float above 1 as white, so images are 16-bit, and full at 328 floors."""
_PERSON_M = fox.Vector3(x=0.4, y=0.4, z=1.7)
_COLOURS = {"moving": fox.Color(r=1, g=0.6, b=0.1, a=1), "still": fox.Color(r=0.2, g=0.6, b=1, a=1)}


def to_scene(path: Path, first: Result, results: Iterable[Result]) -> Generator[Result]:
    with replacing(path, kinds.SCENE) as file:
        writer, channels = Writer(file), {}
        writer.start(library=kinds.SCENE_LIBRARY)
        for topic, message in _messages(first).items():
            schema = message.get_schema()
            number = writer.register_schema(schema.name, schema.encoding, schema.data)
            channels[topic] = writer.register_channel(topic, "protobuf", number)
        for result in results:
            time_ns, sequence = max(result.time_ns, 0), result.seq % 2**32
            for topic, message in _messages(result).items():
                writer.add_message(channels[topic], time_ns, message.encode(), time_ns, sequence)
            yield result
        writer.finish()  # type: ignore[no-untyped-call]


def _messages(result: Result) -> dict[str, fox.RawImage | fox.SceneUpdate | fox.PointCloud]:
    at = fox.Timestamp(*divmod(max(result.time_ns, 0), 10**9))
    everyone = fox.SceneEntityDeletion(timestamp=at, type=fox.SceneEntityDeletionType.All)
    people = [_person(track, at, result.flags) for track in result.tracks]
    return {
        "/raw": _image(result.raw, at),
        "/clean": _image(result.clean, at),
        "/people": fox.SceneUpdate(deletions=[everyone], entities=people),
        "/points": fox.PointCloud(
            timestamp=at,
            frame_id="sensor",
            pose=_pose(0, 0, 0),
            point_stride=4 * len(_POINT_FIELDS),
            fields=_POINT_FIELDS,
            data=result.points.astype("<f4").tobytes(),
        ),
    }


def _image(image: Reals, at: fox.Timestamp) -> fox.RawImage:
    counts = (image * _COUNTS_PER_FLOOR).round().clip(0, 2**16 - 1)
    (height, width), data = image.shape, counts.astype("<u2").tobytes()
    return fox.RawImage(
        timestamp=at, width=width, height=height, encoding="mono16", step=2 * width, data=data
    )


def _person(track: Track, at: fox.Timestamp, flags: tuple[str, ...]) -> fox.SceneEntity:
    """A cylinder. Someone whose direction is unknown is a half circle round the origin."""
    colour, bodies, arcs = _COLOURS[track.activity], [], []
    x_m, y_m = track.plan_m or (track.x_m, track.z_m)
    if x_m is None or y_m is None:
        x_m, y_m = 0.0, track.range_m
        angles = map(math.radians, range(-90, 91, 5))
        points = [fox.Point3(x=y_m * math.sin(angle), y=y_m * math.cos(angle)) for angle in angles]
        arcs = [fox.LinePrimitive(pose=_pose(0, 0, 0), thickness=0.05, points=points, color=colour)]
    else:
        pose = _pose(x_m, y_m, 0.85)
        bodies = [
            fox.CylinderPrimitive(
                pose=pose, size=_PERSON_M, bottom_scale=1, top_scale=1, color=colour
            )
        ]
    rate = f", {track.breaths_per_minute:.0f} breaths/min" if track.breaths_per_minute else ""
    text = f"{track.id}: {track.activity}{rate}"
    label = fox.TextPrimitive(
        pose=_pose(x_m, y_m, 1.9), billboard=True, font_size=0.15, color=colour, text=text
    )
    facts = [("zone", name) for name in track.zones] + [("flag", flag) for flag in flags]
    return fox.SceneEntity(
        timestamp=at,
        frame_id="room",
        id=str(track.id),
        metadata=[fox.KeyValuePair(key=key, value=value) for key, value in facts],
        cylinders=bodies,
        lines=arcs,
        texts=[label],
    )


def _pose(x_m: float, y_m: float, z_m: float) -> fox.Pose:
    return fox.Pose(position=fox.Vector3(x=x_m, y=y_m, z=z_m), orientation=fox.Quaternion(w=1))
