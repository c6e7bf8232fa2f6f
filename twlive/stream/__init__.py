"""The wire: messages, the publisher and a typed subscriber. Needs only numpy, pyzmq and msgpack."""

from twlive.result import AZIMUTH_DEG, ELEVATION_DEG, Target, Track, ZoneCount
from twlive.stream.endpoints import DEFAULT_ENDPOINT
from twlive.stream.keys import ClientKeys, load_client_keys
from twlive.stream.reader import (
    CleanMessage,
    FrameMessage,
    MessageError,
    PointsMessage,
    ProfileMessage,
    RawMessage,
    ResultMessage,
    StagesMessage,
    StatusMessage,
    TargetsMessage,
    TracksMessage,
    unpack,
)
from twlive.stream.subscriber import Sensor, Subscriber

__all__ = [
    "AZIMUTH_DEG",
    "DEFAULT_ENDPOINT",
    "ELEVATION_DEG",
    "CleanMessage",
    "ClientKeys",
    "FrameMessage",
    "MessageError",
    "PointsMessage",
    "ProfileMessage",
    "RawMessage",
    "ResultMessage",
    "Sensor",
    "StagesMessage",
    "StatusMessage",
    "Subscriber",
    "Target",
    "TargetsMessage",
    "Track",
    "TracksMessage",
    "ZoneCount",
    "load_client_keys",
    "unpack",
]
