"""A local worker's main program. Its argument is the descriptor of its connection to the command."""

import os
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from soccer_trt.archive.worker import Worker


def serve(connection: Connection) -> None:
    threading.Thread(target=_exit_with_command, daemon=True).start()
    worker = Worker()
    with suppress(EOFError, OSError):
        while True:
            connection.send(worker.answer(connection.recv()))
    os._exit(1)


def _exit_with_command() -> None:
    os.read(0, 1)  # The command never writes to this pipe, which ends when it dies.
    os._exit(1)


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
