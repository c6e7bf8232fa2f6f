"""CURVE keys, in ZeroMQ's certificate files: NAME.key is public and NAME.key_secret is not."""

import struct
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.auth.certs import load_certificate
from zmq.utils import z85

from twlive.errors import UserError
from twlive.support.atomic import check_output, replacing
from twlive.support.kinds import NEW

MAX_KEY_FILE_BYTES = 65_536


@dataclass(frozen=True)
class ServerKeys:
    """A publisher's own key, and the public keys of those who may subscribe. All are Z85."""

    secret: bytes = field(repr=False)
    clients: frozenset[bytes]

    def callback(self, domain: str, key: bytes) -> bool:
        """Whether to let a client in. pyzmq's authenticator calls this by name."""
        return key in self.clients


@dataclass(frozen=True)
class ClientKeys:
    """A subscriber's own key, and the public key of the publisher that it trusts. Both are Z85."""

    secret: bytes = field(repr=False)
    server: bytes


def create_keys(stem: Path) -> tuple[Path, Path]:
    """Write a new key pair, and give its public and its secret file. Neither may exist."""
    if stem.is_dir() or stem.parent.is_file():
        raise UserError(
            f"{stem} cannot name a key. Give a name, alone or in a folder: keys/laptop."
        )
    public_file, secret_file = Path(f"{stem}.key"), Path(f"{stem}.key_secret")
    stem.parent.mkdir(parents=True, exist_ok=True)
    check_output(public_file, NEW)
    public, secret = (key.decode() for key in zmq.curve_keypair())
    certificate = f'metadata\ncurve\n    public-key = "{public}"\n'
    with replacing(secret_file, NEW, 0o600) as file:
        file.write(f'{certificate}    secret-key = "{secret}"\n'.encode())
    with replacing(public_file, NEW, 0o644) as file:
        file.write(certificate.encode())
    return public_file, secret_file


def load_server_keys(secret_key_file: Path, clients_dir: Path) -> ServerKeys:
    secret = _secret_key(secret_key_file)
    if secret_key_file.stat().st_mode & 0o007:
        raise UserError(f"every user can open {secret_key_file}. Run `chmod 600` on it.")
    clients = frozenset(_certificate(path)[0] for path in clients_dir.glob("*.key"))
    if not clients:
        raise UserError(
            f"no client is allowed, since {clients_dir} holds no readable .key file. Run "
            "`twlive keygen NAME` for each subscriber, and copy NAME.key there."
        )
    return ServerKeys(secret, clients)


def load_client_keys(secret_key_file: Path | str, server_key_file: Path | str) -> ClientKeys:
    """From the subscriber's own .key_secret file and the publisher's .key file."""
    return ClientKeys(_secret_key(Path(secret_key_file)), _certificate(Path(server_key_file))[0])


def _secret_key(path: Path) -> bytes:
    _, secret = _certificate(path)
    if secret is None:
        raise UserError(f"{path} holds only a public key. Name the .key_secret file.")
    return secret


def _certificate(path: Path) -> tuple[bytes, bytes | None]:
    try:
        if path.stat().st_size > MAX_KEY_FILE_BYTES:
            raise ValueError("too long")
        public, secret = load_certificate(path)
        if any(len(z85.decode(key)) != 32 for key in (public, secret) if key is not None):
            raise ValueError("wrong length")
    except OSError as error:
        raise UserError(
            f"cannot read the key {path}: {error.strerror or 'not a file'}. Name a file from "
            "`twlive keygen` that this user can read."
        ) from error
    except (ValueError, KeyError, IndexError, struct.error) as error:
        raise UserError(f"{path} is not a CURVE key. Make one with `twlive keygen`.") from error
    return public, secret
