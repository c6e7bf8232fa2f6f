"""The status keys that only a real sensor adds are on the protocol's page."""

from contextlib import closing

from tests.hardware.test_source import frames
from tests.stream.test_manual import DOCUMENTED
from twlive.sources.walabot.launch import Launch
from twlive.sources.walabot.source import WalabotSource


def test_every_key_of_the_sensors_status_is_documented(install):
    install()
    with closing(WalabotSource(Launch())) as source:
        frames(source, 2)
        assert {"trigger_ms", "bad_frames"} <= source.status().keys() <= DOCUMENTED
