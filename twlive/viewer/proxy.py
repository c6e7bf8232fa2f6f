"""The address under which the owner's reverse proxy serves the page, or of one that frames it."""

import re
from typing import NamedTuple, Self

from twlive.errors import UserError

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

_URL = re.compile(
    r"(https?)://([a-z\d._-]+|\[[a-f\d:]+\])(:[1-9]\d{0,4})?((?:/[\w~-][\w.~-]*)*)/?",
    re.ASCII | re.IGNORECASE,
)
_USUAL_PORTS = {"http": ":80", "https": ":443"}


class Proxy(NamedTuple):
    origin: str
    """As a browser writes it: in lower case, and without the usual port."""
    host: str
    prefix: str
    """The page's path, without the last slash."""

    @classmethod
    def at(cls, url: str, option: str = "--url") -> Self:
        if not (found := _URL.fullmatch(url)):
            raise UserError(
                f"{option} {url!r} is not an address for a page. Give a host and any path, in "
                "ASCII and with no query, as in https://pi.example/radar/."
            )
        scheme, host, port, prefix = found[1].lower(), found[2].lower(), *found.groups("")[2:]
        if scheme == "http" and host not in LOOPBACK:
            raise UserError(
                f"{url} would carry the token and the frames in clear. Serve it over https, "
                f"and give {option} that address."
            )
        return cls(f"{scheme}://{host}{port.removesuffix(_USUAL_PORTS[scheme])}", host, prefix)
