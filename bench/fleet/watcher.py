"""The fleet's client: subscribes to every parent on one WebSocket, and keeps what each child streams."""

import asyncio
from collections import defaultdict
from multiprocessing.connection import Connection

import aiohttp


def main(pipe: Connection, url: str, parents: list[int]) -> None:
    asyncio.run(watch(pipe, url, parents))


async def watch(pipe: Connection, url: str, parents: list[int]) -> None:
    texts: defaultdict[int, str] = defaultdict(str)
    snapshots: set[int] = set()
    deltas = 0

    def answer() -> None:
        pipe.send(deltas if pipe.recv() == "deltas" else list(texts.values()))

    async with aiohttp.ClientSession() as http, http.ws_connect(url) as socket:
        for parent in parents:
            await socket.send_json({"type": "subscribe", "sessionId": parent})
        async for message in socket:
            frame = message.json()
            if frame["type"] == "content_delta":
                texts[frame["sessionId"]] += frame["data"]["delta"]
                deltas += frame["data"]["delta"].count(">")
            elif frame["type"] == "session_snapshot" and len(snapshots) < len(parents):
                snapshots.add(frame["sessionId"])
                if len(snapshots) == len(parents):
                    pipe.send("subscribed")
                    asyncio.get_running_loop().add_reader(pipe, answer)
        raise SystemExit(f"The server closed the fleet's WebSocket with code {socket.close_code}.")
