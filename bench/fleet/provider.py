"""The fleet's model: holds every child's request open, and streams to each in turn at a steady rate."""

import http.client
import itertools
import socket
import time
from multiprocessing.connection import Connection

from puppet import chunk, ending

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n"
TEMPLATE = chunk({"content": "%b"})


def main(pipe: Connection, listener: socket.socket, children: int, deltas_per_s: int) -> None:
    """Goes from one stage to the next when it is asked, and answers each time."""
    streams = [accept(listener) for _ in range(children)]
    pipe.send(pipe.recv())

    # Each delta has its own number, so that one that is lost, doubled, moved or given to another child shows.
    texts = [bytearray() for _ in streams]
    numbers, began = itertools.count(), time.monotonic()
    while not pipe.poll():
        for stream, text in zip(streams, texts, strict=True):
            number = next(numbers)
            if began + number / deltas_per_s > time.monotonic():
                time.sleep(0.001)
            delta = b"<%d>" % number
            send(stream, TEMPLATE % delta)
            text += delta
    pipe.recv()
    pipe.send([text.decode() for text in texts])

    finish = pipe.recv()
    for stream in streams:
        send(stream, ending("stop"))
        send(stream, b"")
        stream.close()
    pipe.send(finish)


def accept(listener: socket.socket) -> socket.socket:
    stream, _ = listener.accept()
    stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    with stream.makefile("rb") as request:
        request.readline()
        request.read(int(http.client.parse_headers(request)["Content-Length"]))
    stream.sendall(HEAD)
    return stream


def send(stream: socket.socket, data: bytes) -> None:
    stream.sendall(b"%x\r\n%b\r\n" % (len(data), data))
