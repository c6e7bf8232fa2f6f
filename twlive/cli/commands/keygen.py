from pathlib import Path
from typing import Annotated

from typer import Argument


def command(
    name: Annotated[Path, Argument(help="What to call the pair, with its folder: keys/laptop.")],
) -> None:
    """Make a CURVE key pair for a publisher or a subscriber.

    NAME.key is public: give it to the other end. NAME.key_secret stays here, and only you can
    read it. An existing key is never overwritten.
    """
    from twlive.stream.keys import create_keys

    public_file, secret_file = create_keys(name)
    print(f"public key: {public_file}\nsecret key: {secret_file}")
