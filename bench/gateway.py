"""Makes the puppet a distant provider: behind TLS, with one version of HTTP, at the end of a slow line."""

import asyncio
import contextlib
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import hypercorn.asyncio
import trustme

import worker
from sizes import ROUND_TRIP_MS

Message = dict[str, Any]
ONE_WAY_S = ROUND_TRIP_MS / 2_000


@contextlib.contextmanager
def started(puppet_url: str, protocol: str, authority: Path) -> Iterator[str]:
    """Gives the URL to call. `protocol` is an ALPN name. The certificate to trust is written to `authority`."""
    issuer, certificate = trustme.CA(), authority.with_suffix(".server")
    issuer.cert_pem.write_to_path(authority)
    issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    puppet = urlsplit(puppet_url)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        worker.started(main, listener, f"http://{puppet.netloc}", protocol, certificate) as gateway,
    ):
        gateway.pipe.recv()
        yield f"https://127.0.0.1:{listener.getsockname()[1]}{puppet.path}"


def main(pipe: Connection, listener: socket.socket, puppet: str, protocol: str, certificate: Path) -> None:
    asyncio.run(serve(pipe, listener, puppet, protocol, certificate))


async def serve(pipe: Connection, listener: socket.socket, puppet: str, protocol: str, certificate: Path) -> None:
    inner = socket.create_server(("127.0.0.1", 0))
    address = inner.getsockname()
    # asyncio leaves Nagle's algorithm on for sockets that it did not make, which would add a delayed ACK's 40 ms.
    for each in (listener, inner):
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    config = hypercorn.Config.from_mapping(
        bind=f"fd://{inner.detach()}",
        certfile=certificate,
        keyfile=certificate,
        alpn_protocols=[protocol],
        keep_alive_timeout=60,
        loglevel="critical",
    )

    async def line(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Loopback has made the TCP handshake free.
        await asyncio.sleep(2 * ONE_WAY_S)
        far_reader, far_writer = await asyncio.open_connection(*address)
        await asyncio.gather(delay(reader, far_writer), delay(far_reader, writer))

    async with aiohttp.ClientSession(puppet) as http, await asyncio.start_server(line, sock=listener):
        pipe.send("listening")
        await hypercorn.asyncio.serve(forwarding(http), config)


async def delay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    on_the_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        with contextlib.closing(writer):
            while True:
                due, data = await on_the_way.get()
                await asyncio.sleep(due - time.monotonic())
                if not data or writer.is_closing():
                    return
                writer.write(data)

    delivering = asyncio.create_task(deliver())
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 20):
            on_the_way.put_nowait((time.monotonic() + ONE_WAY_S, data))
    on_the_way.put_nowait((time.monotonic() + ONE_WAY_S, b""))
    await delivering


def forwarding(http: aiohttp.ClientSession) -> Callable[..., Awaitable[None]]:
    """An ASGI application that passes each request on, and hangs up when its caller does."""

    async def pass_on(scope: Message, body: bytes, send: Callable[[Message], Awaitable[None]]) -> None:
        with contextlib.suppress(ssl.SSLError, ConnectionError):
            async with http.request(scope["method"], scope["path"], data=body) as response:
                headers = [(b"content-type", response.content_type.encode())]
                await send({"type": "http.response.start", "status": response.status, "headers": headers})
                async for data in response.content.iter_any():
                    await send({"type": "http.response.body", "body": data, "more_body": True})
                await send({"type": "http.response.body"})

    async def application(
        scope: Message, receive: Callable[[], Awaitable[Message]], send: Callable[[Message], Awaitable[None]]
    ) -> None:
        if scope["type"] != "http":
            return
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        passing = asyncio.create_task(pass_on(scope, b"".join(each.get("body", b"") for each in messages), send))
        await receive()
        passing.cancel()

    return application
