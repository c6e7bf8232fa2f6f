"""Two daemons with one `state_dir`, merged by the real command, while one sensor is unplugged."""

import json
from contextlib import ExitStack
from subprocess import DEVNULL, Popen

import pytest

from tests.hardware.waiting import wait_until
from tests.service.rig import TWLIVE, Puppet, serving, twlive
from twlive.simulation import Person
from twlive.sources.protocol import Outage
from twlive.stream import Subscriber, TracksMessage

ROOM = {"zones": {"rug": [[-1.6, 1.2], [1.6, 2.8]]}}


@pytest.mark.slow
def test_an_outage_is_unknown_in_the_merged_room_and_in_that_sensors_history_alone(folder):
    puppets, out = {"north": Puppet(), "south": Puppet()}, f"ipc://{folder}/room"
    north = puppets["north"]
    north.bodies = (Person(((-1.0, 2.0), (1.0, 2.0))),)  # whom the other does not see
    with ExitStack() as stack:
        merge = [TWLIVE, "track", "--merge", "--publish", out]
        for name, puppet in puppets.items():
            (folder / name).mkdir()
            (folder / name / "state").symlink_to(folder)
            settings = {"name": name, "room": ROOM, "history": {"days": 1.0}}
            daemon = stack.enter_context(serving(puppet, folder / name, **settings))
            merge += ["--endpoint", daemon.endpoint]
        stack.callback(stack.enter_context(Popen(merge, stdout=DEVNULL)).kill)
        room = stack.enter_context(Subscriber(out, topics="tracks"))

        def wait_for_rug(*states):
            def is_so():
                heard = room.receive(0.1)
                return isinstance(heard, TracksMessage) and heard.zones[0].occupancy in states

            wait_until(is_so, f"the rug to be {states}")

        wait_for_rug("occupied")
        north.present = False
        north.script.put(Outage("unplugged"))
        wait_for_rug("unknown")
        north.present = True
        wait_for_rug("occupied")

    stays = {}
    for name in puppets:
        (config := folder / f"{name}.toml").write_text(f'name = "{name}"\nstate_dir = "."')
        spans = json.loads(twlive("history", "--config", config, "--json").stdout)["spans"]
        states = " ".join(span["occupancy"] for span in spans if span["zone"] is None)
        stays[name] = states
    assert "occupied unknown occupied" in stays["north"] and "clear" not in stays["north"]
    assert "occupied" not in stays["south"]
