"""A Dask scheduler or worker that can reach nothing but this machine.

loopback.py scheduler FILE | worker FILE | doomed FILE
"""

import asyncio
import ipaddress
import json
import os
import signal
import sys
from pathlib import Path

import distributed
from distributed.comm import inproc

HOST = "127.0.0.1"


def confine(event, arguments):
    address = arguments[1] if event in ("socket.connect", "socket.sendto") else None
    if isinstance(address, tuple) and not ipaddress.ip_address(address[0]).is_loopback:
        raise SystemExit(f"a test tried to reach {address}")


class Doom(distributed.WorkerPlugin):
    """Dies with its first result, before anyone has that."""

    def transition(self, key, start, finish, **_):
        if finish == "memory":
            os.kill(os.getpid(), signal.SIGKILL)


async def serve(role, file):
    if role == "scheduler":
        node = distributed.Scheduler(
            host=HOST, port=0, dashboard_address=f"{HOST}:0", scheduler_file=file
        )
    else:
        address = json.loads(Path(file).read_bytes())["address"]
        options = {"nthreads": 1, "memory_limit": 0, "plugins": (Doom(),) * (role == "doomed")}
        node = distributed.Worker(address, host=HOST, dashboard_address=f"{HOST}:0", **options)
    async with node:
        print("ready", flush=True)
        await node.finished()


if __name__ == "__main__":
    sys.addaudithook(confine)
    inproc.global_manager._ip = HOST  # or Dask would look for its route to the internet
    asyncio.run(serve(*sys.argv[1:]))
