import json
import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from twlive.cli.options import Endpoints, Frames, Key, ServerKey, connections
from twlive.errors import UserError
from twlive.support.signals import stop_on_signals

log = logging.getLogger(__name__)


def command(
    endpoints: Endpoints = None,
    merge: Annotated[
        bool, Option("--merge", help="Give one list of people, on the sensors' shared plan.")
    ] = False,
    publish: Annotated[
        str | None, Option(metavar="E", help="Also publish `tracks` and `status` there.")
    ] = None,
    room: Annotated[
        tuple[float, float, float] | None,
        Option(
            metavar="LEFT RIGHT BACK",
            help="The x of the side walls and the z of the back wall, in metres. "
            "Whatever appears beyond them is a ghost.",
        ),
    ] = None,
    frames: Frames = None,
    key: Key = None,
    server_key: ServerKey = None,
    clients: Annotated[
        Path | None,
        Option(
            metavar="FOLDER",
            help="The .key files of those who may subscribe to --publish. It then uses --key.",
        ),
    ] = None,
) -> None:
    """Print a line of JSON with the people in each frame.

    A sensor that is lost gives no lines, and a warning on stderr says why.
    """
    if room and not (room[0] < room[1] and room[2] > 0):
        raise UserError("--room needs LEFT below RIGHT and BACK above 0, as in `--room -2 2.5 5`.")
    if room and merge:
        raise UserError("--room is in one sensor's axes. With --merge, set each room.walls_m.")
    if publish in (endpoints or ()):
        raise UserError(f"it would read its own tracks at {publish}. Give --publish another.")
    if clients and not (publish and key):
        raise UserError("--clients is for a CURVE publisher. Give --publish and --key too.")

    stop = stop_on_signals()
    from twlive.stream import Subscriber, TracksMessage
    from twlive.stream.keys import load_server_keys
    from twlive.stream.messages import pack
    from twlive.stream.publisher import Publisher
    from twlive.stream.relay import Walls, relay

    own_keys = load_server_keys(key, clients) if key and clients else None
    endpoints, keys = connections(
        endpoints, None if clients and not server_key else key, server_key
    )
    out = Publisher(publish, sensor="", source="track", keys=own_keys) if publish else None
    with (
        out or nullcontext(),
        Subscriber[TracksMessage](*endpoints, topics="tracks", keys=keys) as subscriber,
    ):
        log.info("printing the tracks that come from %s", ", ".join(endpoints))
        printed, messages = 0, relay(subscriber, Walls(*room or ()), stop)
        if merge:
            from twlive.merge.stream import Merger

            messages = Merger(subscriber).messages(stop)
        for topic, fields in messages:
            if out and out.wanted((topic,)):
                out.send(pack(topic, fields))
            if topic == "tracks":
                print(json.dumps(fields), flush=True)
                if (printed := printed + 1) == frames:
                    break
