"""Where a server leaves its token for its owner's other processes: beside Jupyter's own connection files."""

from __future__ import annotations

import ipaddress
from pathlib import Path

import msgspec
from jupyter_core.paths import jupyter_runtime_dir, secure_write


class Key(msgspec.Struct):
    host: str  # the loopback address that the server really holds
    token: str


def key_file(port: int) -> Path:
    return Path(jupyter_runtime_dir(), f"smlab-{port}.key")


def write_key(port: int, key: Key) -> None:
    """Only the user can read the file."""
    path = key_file(port)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with secure_write(str(path), binary=True) as file:
        file.write(msgspec.json.encode(key))


def read_key(host: str, port: int) -> Key | None:
    """The key of the user's own server at this address, if there is one."""
    try:
        key = msgspec.json.decode(key_file(port).read_bytes(), type=Key)
    except (OSError, msgspec.DecodeError):
        return None
    return key if host in ("localhost", key.host) else None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
