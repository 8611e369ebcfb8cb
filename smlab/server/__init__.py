"""Serving a board to other processes, and running agents on a board that another process serves."""

from smlab.server.joining import RemoteBoard, connect
from smlab.server.limits import Limits
from smlab.server.serving import Server, serve

__all__ = ["Limits", "RemoteBoard", "Server", "connect", "serve"]
