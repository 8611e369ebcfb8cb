"""Who may come in: the right token, at a known host name, and from no other site's page."""

from __future__ import annotations

import base64
import hmac
import ipaddress
from collections.abc import Collection

from smlab.sbp.keys import is_loopback
from smlab.sbp.wire import UNAUTHORISED
from smlab.server.limits import Refusal

Headers = dict[bytes, bytes]


class Guard:
    """A page that rebinds its own name to this machine still sends that name as the Host."""

    def __init__(self, token: str, names: Collection[str], loopback: bool) -> None:
        self._token, self._names, self._loopback = token.encode(), {name.lower() for name in names}, loopback
        self._known_host = b"localhost"  # the last that passed, which saves parsing it again

    def check_address(self, headers: Headers, scheme: str) -> None:
        host = headers.get(b"host", b"")
        if host != self._known_host:
            if not self._is_ours(host.decode("latin-1").lower()):
                raise Refusal(403, UNAUTHORISED, "this server does not answer to that Host")
            self._known_host = host
        if b"origin" in headers and headers[b"origin"] != b"%b://%b" % (scheme.encode(), host):
            raise Refusal(403, UNAUTHORISED, "this server takes no requests from other sites' pages")

    def _is_ours(self, authority: str) -> bool:
        """Any port will do, since a tunnel changes it."""
        name, _, port = authority.rpartition(":")
        name = (name if port.isdecimal() else authority).removeprefix("[").removesuffix("]")
        if name in self._names or is_loopback(name):
            return True
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return False
        return not self._loopback

    def check_token(self, headers: Headers) -> None:
        if not hmac.compare_digest(_offered(headers.get(b"authorization", b"")), self._token):
            message = "the token is missing or wrong; give it as Bearer, or as the password in the URL"
            raise Refusal(401, UNAUTHORISED, message, {"www-authenticate": 'Bearer realm="smlab"'})


def _offered(authorization: bytes) -> bytes:
    scheme, _, credentials = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        try:
            return base64.b64decode(credentials).partition(b":")[2]
        except ValueError:
            return b""
    return credentials.strip() if scheme.lower() == b"bearer" else b""
