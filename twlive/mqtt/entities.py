"""What Home Assistant shows of a sensor. The daemon has made every decision: this only words it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from twlive.mqtt.discovery import UNKNOWN, Entity, topic_level
from twlive.result import Occupancy, Track
from twlive.stream import StatusMessage, TracksMessage
from twlive.stream.outages import troubles

_ON_OFF = {"payload_on": "ON", "payload_off": "OFF"}
_OCCUPANCY = {"device_class": "occupancy", **_ON_OFF}
_COUNT = {"state_class": "measurement", "icon": "mdi:account-multiple"}
_ACTIVITY = {"device_class": "enum", "options": ["moving", "still", "nobody"], "icon": "mdi:walk"}
_BREATHING = {
    "state_class": "measurement",
    "unit_of_measurement": "breaths/min",
    "icon": "mdi:lungs",
}
_ON_FLOOR = {"icon": "mdi:human-handsdown", **_ON_OFF}
_LOWEST_FIRST = "on_floor", "lying", "sitting", "standing"
_POSTURE = {"device_class": "enum", "options": [*_LOWEST_FIRST, "nobody"], "icon": "mdi:human"}
_STILLNESS = {"device_class": "duration", "unit_of_measurement": "min"}
_PROBLEM = {"device_class": "problem", "entity_category": "diagnostic", **_ON_OFF}
_CAUSE = {"entity_category": "diagnostic", "icon": "mdi:stethoscope"}

_MAX_STATE_LETTERS = 255  # Home Assistant's limit


def people(message: TracksMessage | None) -> Iterator[Entity]:
    """Those of the room and of each zone. None is before the first frame."""
    if message is None:
        yield from _place(None, "unknown", 0, ())
        return
    yield from _place(None, message.occupancy, len(message.tracks), message.tracks)
    for zone in message.zones:
        tracks = [track for track in message.tracks if zone.name in track.zones]
        yield from _place(zone.name, zone.occupancy, zone.people, tracks)


def with_floor_held(message: TracksMessage, last: TracksMessage | None) -> TracksMessage:
    """As with events, someone stays on the floor while their posture is in doubt."""
    earlier = last.tracks if last and last.stream == message.stream else ()
    down = {track.id: track.posture for track in earlier if track.posture == "on_floor"}
    if not down:
        return message
    tracks = (each._replace(posture=each.posture or down.get(each.id)) for each in message.tracks)
    return replace(message, tracks=tuple(tracks))


def problem(outage: str | None, status: StatusMessage | None) -> Iterator[Entity]:
    """Whether the owner has something to fix, and what. That is unknown until a status comes."""
    cause = " ".join(troubles(outage, status))
    state, words = ("OFF", "all is well") if status else (UNKNOWN, UNKNOWN)
    if cause:
        state, words = "ON", cause[:_MAX_STATE_LETTERS]
    yield Entity("binary_sensor", "problem", "Problem", _PROBLEM, state, needs_frames=False)
    yield Entity("sensor", "problem_cause", "Problem cause", _CAUSE, words, needs_frames=False)


def _place(
    zone: str | None, occupancy: Occupancy, count: int, tracks: Sequence[Track]
) -> Iterator[Entity]:
    # Always the nearest still person's rate, so that it does not hop to whoever is sure just now.
    still = [track for track in tracks if track.activity == "still"]
    rate = min(still, key=lambda track: track.range_m).breaths_per_minute if still else None
    activity = nobody = "nobody" if occupancy == "clear" else None
    if tracks:
        activity = "still" if len(still) == len(tracks) else "moving"
    postures = {track.posture for track in tracks}
    posture = next((each for each in _LOWEST_FIRST if each in postures), nobody)
    none_down = None if occupancy == "unknown" or None in postures else "OFF"
    still_min = int(min(track.still_s for track in tracks) // 60) if tracks else None
    on_off = {"occupied": "ON", "clear": "OFF"}.get(occupancy)
    known_count = count if count or occupancy != "unknown" else None
    on_floor = "ON" if posture == "on_floor" else none_down
    prefix = "" if zone is None else f"zone_{topic_level(zone)}_"
    for component, key, name, traits, state in (
        ("binary_sensor", "occupancy", "occupancy", _OCCUPANCY, on_off),
        ("sensor", "count", "people count", _COUNT, known_count),
        ("sensor", "activity", "activity", _ACTIVITY, activity),
        ("sensor", "breathing_rate", "breathing rate", _BREATHING, rate and round(rate)),
        ("binary_sensor", "on_floor", "on the floor", _ON_FLOOR, on_floor),
        ("sensor", "posture", "posture", _POSTURE, posture),
        ("sensor", "still_minutes", "minutes since anyone moved", _STILLNESS, still_min),
    ):
        name = name.capitalize() if zone is None else f"{zone} {name}"
        words = UNKNOWN if state is None else str(state)
        yield Entity(component, prefix + key, name, traits, words)
