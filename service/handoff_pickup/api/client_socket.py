"""A client's socket that never makes a thread wait for the client."""

import re
import socket
from contextlib import suppress

from gunicorn.asgi.parser import ParseError, PythonProtocol

from handoff_pickup import limits

_READ_BYTES = 64 * 1024
# Enough of a body for the app to see that it is too large, although gunicorn reads ahead.
_MOST_BODY_BYTES = limits.REQUEST_BYTES + _READ_BYTES
_END_OF_HEADERS = b"\r\n\r\n"
_BODY_HEADER = re.compile(rb"\n(?:content-length|transfer-encoding)", re.IGNORECASE)


class ClientSocket:
    """Collects a whole request before gunicorn reads it, and keeps what the client is slow to take.

    The methods that return a bool do what they can without waiting, and say whether they are done.
    """

    def __init__(self, real: socket.socket) -> None:
        self._real = real  # not blocking
        self._received = bytearray()
        self._request = bytearray()  # whole, and not yet read by gunicorn
        self._unsent = bytearray()
        self._progress: _Progress | None = None  # of a request that has begun to arrive
        self.is_last_request = False  # True when it is not known where another would start

    @property
    def bytes_held(self) -> int:
        return len(self._received) + len(self._unsent)

    def receive_request(self) -> bool:
        if self._progress is None and self._received:  # it came along with the request before it
            return self._follow(bytes(self._received))
        try:
            data = self._real.recv(_READ_BYTES)
        except BlockingIOError:
            return False
        self._received += data
        if not data:
            return self._hand_over(is_last=True)
        if self._progress is None and _is_one_request_without_body(data):  # spares most a second parse
            return self._hand_over()
        return self._follow(data)

    def _follow(self, data: bytes) -> bool:
        progress = self._progress = self._progress or _Progress()
        try:
            progress.parser.feed(data)
        except (ParseError, ValueError):
            self._received += _END_OF_HEADERS  # gunicorn names the fault only once the headers have ended
            return self._hand_over(is_last=True)
        if progress.parser.is_complete:
            return self._hand_over(next_bytes=len(progress.parser.remaining()))
        if progress.body_bytes > _MOST_BODY_BYTES:
            return self._hand_over(is_last=True)
        if progress.take_expectation():
            self.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        return False

    def _hand_over(self, *, next_bytes: int = 0, is_last: bool = False) -> bool:
        end = len(self._received) - next_bytes
        self._request, self._received = self._received[:end], self._received[end:]
        self._progress = None
        self.is_last_request = is_last
        return True

    def send_rest(self) -> bool:
        if self._unsent:
            del self._unsent[: self._send(self._unsent)]
        return not self._unsent

    def end_output(self) -> None:
        self._request, self._received = bytearray(), bytearray()
        with suppress(OSError):  # the client is gone, which the next read shows
            self._real.shutdown(socket.SHUT_WR)

    def discard_input(self) -> bool:
        """Done when the client has closed its side."""
        try:
            return not self._real.recv(_READ_BYTES)
        except BlockingIOError:
            return False

    def has_left(self) -> bool:
        """Also true of a client that has closed only its sending side, as TCP shows no difference."""
        try:
            return not self._real.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        except OSError:
            return True

    def _send(self, data: bytes | bytearray) -> int:
        try:
            return self._real.send(data)
        except BlockingIOError:
            return 0

    # The rest is what gunicorn asks of a socket.

    def recv(self, size: int) -> bytes:
        data = bytes(self._request[:size])
        del self._request[:size]
        return data

    def sendall(self, data: bytes) -> None:
        sent = 0 if self._unsent else self._send(data)
        self._unsent += data[sent:]

    def setblocking(self, _blocking: bool) -> None:
        """No method blocks, whatever is asked."""

    def gettimeout(self) -> float:
        return 0.0

    def fileno(self) -> int:
        return self._real.fileno()

    def settimeout(self, _seconds: float) -> None:
        """As for `setblocking`."""

    def shutdown(self, how: int) -> None:
        self._real.shutdown(how)

    def close(self) -> None:
        self._real.close()


def _is_one_request_without_body(data: bytes) -> bool:
    _, end_of_headers, rest = data.partition(_END_OF_HEADERS)
    return bool(end_of_headers) and not rest and not _BODY_HEADER.search(data)


class _Progress:
    """How much of a request has come, by gunicorn's incremental parser."""

    def __init__(self) -> None:
        self.parser = PythonProtocol(on_body=self._count, permit_unconventional_http_version=True)
        self._body_bytes_seen = 0
        self._is_expectation_taken = False

    def _count(self, piece: bytes) -> None:
        self._body_bytes_seen += len(piece)

    @property
    def body_bytes(self) -> int:
        """As declared, or for a chunked body as seen so far."""
        return int(self.parser.content_length or self._body_bytes_seen)

    def take_expectation(self) -> bool:
        """True once, if the client sends its body only after a "100 Continue"."""
        if self._is_expectation_taken or not self.parser.headers:
            return False
        self._is_expectation_taken = True
        expected = dict(self.parser.headers).get(b"expect", b"")
        return bool(expected.lower() == b"100-continue" and self.parser.http_version >= (1, 1))
