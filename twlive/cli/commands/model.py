from pathlib import Path
from typing import Annotated

from typer import Argument

from twlive.cli.options import Control, DaemonConfig, control_socket
from twlive.service.control.client import ask


def command(
    model: Annotated[str, Argument(metavar="M", help="A model file, or `shipped` or `paper`.")],
    control: Control = None,
    config: DaemonConfig = None,
) -> None:
    """Switch the running daemon's model, with no gap in the stream.

    The daemon keeps its own copy, and uses it again after a restart.
    """
    socket = control_socket(control, config)
    from twlive.denoise.store import BUILT_IN, load_model

    if model in BUILT_IN:
        reply = ask(socket, {"command": "model", "name": model})
    else:
        load_model(model)  # so that a complaint names the user's file, not the daemon's copy
        # The content travels, because the service may not look into anyone's home folder.
        reply = ask(socket, {"command": "model"}, Path(model).read_bytes())
    reason = reply["until_restart"]
    lasting = f"until the daemon restarts: {reason}" if reason else "also after a restart."
    print(f"The model is now {reply['model']}, {lasting}")
