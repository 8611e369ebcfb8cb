"""A served board on loopback. Its clients are in another process, and rates are by the server's own CPU time."""

import asyncio
import json
import multiprocessing
import socket
import statistics
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from starlette.responses import Response
from starlette.routing import Route

import smlab
from benchmarks.harness import best, timed
from smlab.server import Limits

EMIT = {"trail": "jobs", "type": "open", "intensity": 0.9, "payload": {"job": 7}, "source_agent": "bench"}


def post(port, token, path, count):
    """The same bytes to either endpoint, over one bare connection."""
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "sbp/emit", "params": EMIT})
    head = (
        f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\nSbp-Agent-Id: bench"
    )
    request = f"POST {path} HTTP/1.1\r\n{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rb") as replies:
        for _ in range(count):
            connection.sendall(request)
            lines = list(iter(replies.readline, b"\r\n"))
            [length] = [line[15:] for line in lines if line.startswith(b"content-length:")]
            assert b" 200 " in lines[0] and b"error" not in replies.read(int(length))


def post_batches(url, count):
    with smlab.sbp.SbpClient(url) as client:
        assert len(client.batch([("emit", EMIT)] * count)) == count


def latencies(url, reference, count):
    """Milliseconds from the start of one client's emit to the start of another's handler."""
    import sbp as reference_sbp

    sbp = reference_sbp if reference else smlab.sbp

    async def main():
        heard, taken = asyncio.Queue(), []

        async def handler(trigger):
            heard.put_nowait(time.perf_counter())

        async with sbp.AsyncSbpClient(url, "ear") as ear, sbp.AsyncSbpClient(url, "bell") as bell:
            await ear.register_scent(f"ring {reference}", sbp.exists(f"bell {reference}", "ring"))
            await ear.subscribe(f"ring {reference}", handler)
            for _ in range(count):
                began = time.perf_counter()
                await bell.emit(f"bell {reference}", "ring", 1.0)
                taken.append(1000 * (await heard.get() - began))
                await asyncio.sleep(0.002)
        return taken

    return asyncio.run(main())


def triggers_lost(url, subscribers, emits):
    heard = threading.Semaphore(0)

    async def handler(trigger):
        heard.release()

    clients = [smlab.sbp.SbpClient(url, f"ear-{index}") for index in range(subscribers)]
    clients[0].register_scent("news", smlab.exists("news", "flash"))
    for client in clients:
        client.subscribe("news", handler)
    for _ in range(emits):
        clients[0].emit("news", "flash")
    lost = subscribers * emits
    while lost and heard.acquire(timeout=10):
        lost -= 1
    for client in clients:
        client.close()
    return lost


async def empty(request):

    return Response()


def report(to):

    board = smlab.Board(seed=0, clock="wall")
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        smlab.serve(board, limits=Limits(calls_per_second=1e6)) as server,
    ):

        def rate(client, *args, count):
            return count / timed(lambda: pool.submit(client, *args, count).result())

        server.application.routes.insert(0, Route("/empty", empty, methods=["POST"]))
        ours, bare, batched = best(
            partial(rate, post, server.port, server.token, "/sbp", count=2_000),
            partial(rate, post, server.port, server.token, "/empty", count=2_000),
            partial(rate, post_batches, server.url, count=5_000),
        )
        to.ratio("emit requests", ours, "an empty Starlette endpoint", bare, 0.7)
        to.note("emits in batches", batched)
        for reference, client in ((False, "smlab.sbp"), (True, "sbp-client")):
            taken = pool.submit(latencies, server.url, reference, 200).result()
            to.at_most(f"median from emit to a remote handler, {client}", statistics.median(taken), 5, "ms")
        to.at_most(
            "200 subscribers, 100 emits", pool.submit(triggers_lost, server.url, 200, 100).result(), 0, "lost"
        )
