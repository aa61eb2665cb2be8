"""A loopback TCP server that stops at once when it is closed."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress


class LoopbackServer:
    """Runs `serve(connection)` in a thread for each client, and closes the connection afterwards."""

    def __init__(
        self, serve: Callable[[socket.socket], None], host: str = "127.0.0.1", port: int = 0
    ) -> None:
        self._serve = serve
        self._listener = socket.create_server((host, port))
        self._clients: dict[socket.socket, threading.Thread] = {}
        self._closed = False
        self.host, self.port = self._listener.getsockname()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def _accept(self) -> None:
        with self._listener:
            while True:
                connection, _ = self._listener.accept()
                if self._closed:
                    connection.close()
                    return
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                thread = threading.Thread(target=self._run, args=(connection,), daemon=True)
                self._clients[connection] = thread
                thread.start()

    def _run(self, connection: socket.socket) -> None:
        try:
            with connection, suppress(OSError):
                self._serve(connection)
        finally:
            del self._clients[connection]

    def drop_clients(self) -> None:
        for connection in list(self._clients):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        with suppress(OSError):
            socket.create_connection((self.host, self.port), timeout=1).close()  # wakes `accept`
        self._acceptor.join(1)
        threads = list(self._clients.values())
        self.drop_clients()
        for thread in threads:
            thread.join(1)
