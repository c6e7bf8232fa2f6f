"""A control message: one line of JSON, then as many bytes as its `size` says."""

import io
import json
from collections.abc import Generator
from typing import Any, TypeAlias

from twlive.errors import UserError

Header: TypeAlias = dict[str, Any]
Replies: TypeAlias = Generator[tuple[Header, bytes], None, None]

MAX_HEADER_BYTES = 65_536


def encode(header: Header, body: bytes = b"") -> bytes:
    return json.dumps({**header, "size": len(body)}).encode() + b"\n" + body


def read_header(stream: io.BufferedIOBase) -> Header:
    """The next header, whose `size` is a count of bytes. EOFError if the peer has left."""
    line = stream.readline(MAX_HEADER_BYTES)
    if not line:
        raise EOFError
    try:
        header = json.loads(line)
    except (ValueError, RecursionError):
        header = None
    if isinstance(header, dict) and type(size := header.setdefault("size", 0)) is int and size >= 0:
        return header
    raise UserError(
        f"a control message is one JSON object on a line of under {MAX_HEADER_BYTES} bytes. "
        "Use the `twlive` commands on this socket."
    )


def read_body(stream: io.BufferedIOBase, header: Header, limit_bytes: int) -> bytes:
    if header["size"] > limit_bytes:
        raise UserError(
            f"{header['size']} bytes is over the service's limit of {limit_bytes}. "
            "Check that this is the right file."
        )
    # In pieces, so that memory follows what arrives and not what was claimed.
    body = io.BytesIO()
    while missing := header["size"] - body.tell():
        if not body.write(stream.read(min(missing, 1 << 20))):
            raise EOFError
    return body.getvalue()
