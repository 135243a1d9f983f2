"""A load generator for one core: it shares the machine with what it measures, so it is lean."""

import select
import socket
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

_USUAL_BUFFER = 150_000
Check = Callable[[int, bytes], None]


class Target(NamedTuple):
    path: str  # of a Unix socket
    requests: Sequence[bytes]
    is_whole: Callable[[bytes], bool]  # whether a reply has ended though the connection has not


class Result(NamedTuple):
    rate: float
    waits: list[float]  # in seconds, sorted
    dropped: int  # requests that were sent again, since their connection broke


def spamd(path: str, raws: Sequence[bytes], verb: bytes = b"CHECK") -> Target:
    head = b"%b SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b"
    return Target(path, [head % (verb, len(raw), raw) for raw in raws], lambda _: False)


def http(path: str, route: str, bodies: Sequence[bytes], token: str = "") -> Target:
    head = f"POST {route} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n".encode()
    requests = [b"%bContent-Length: %d\r\n\r\n%b" % (head, len(body), body) for body in bodies]
    return Target(path, requests, lambda reply: reply.endswith(b"}") and b": close" not in reply)


def run(
    target: Target, count: int, connections: int, check: Check, rate: float | None = None
) -> Result:
    """Send `count` requests: as fast as they are answered, or at a steady `rate`.

    At a rate, a wait counts from when the request was due, so that a stall cannot hide itself.
    """
    poller = select.epoll()
    busy: dict[int, list] = {}
    idle: deque[socket.socket] = deque()
    again: deque[tuple[int, float]] = deque()
    waits: list[float] = []
    sent = dropped = 0
    began = time.perf_counter()
    while len(waits) < count:
        now = time.perf_counter()
        while len(busy) < connections and (again or sent < count):
            due = began + sent / rate if rate else now
            if not again and due > now:
                break
            number, due = again.popleft() if again else (sent, due)
            sent += number == sent
            connection = idle.popleft() if idle else None
            try:
                connection = connection or _connect(target, poller)
                request = target.requests[number % len(target.requests)]
                if len(request) > _USUAL_BUFFER:  # or all later requests would wait for this one
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, len(request))
                connection.sendall(request)
                busy[connection.fileno()] = [connection, number, due, b""]
            except ConnectionError:
                dropped += 1
                again.append((number, due))
        pause = max(began + sent / rate - time.perf_counter(), 0) if rate else 1
        for descriptor, _ in poller.poll(pause if len(busy) < connections and sent < count else 1):
            if descriptor not in busy:  # an idle connection was closed
                idle = deque(one for one in idle if one.fileno() != descriptor or one.close())
                continue
            state = busy[descriptor]
            connection, number, due, reply = state
            try:
                data = connection.recv(1 << 18)
            except ConnectionError:
                data = b""
            state[3] = reply = reply + data
            if data and not target.is_whole(reply):
                continue
            del busy[descriptor]
            idle.append(connection) if data else connection.close()
            if reply:
                check(number % len(target.requests), reply)
                waits.append(time.perf_counter() - due)
            else:
                dropped += 1
                again.append((number, due))
    took = time.perf_counter() - began
    for connection in idle:
        connection.close()
    poller.close()
    return Result(count / took, sorted(waits), dropped)


def _connect(target: Target, poller: select.epoll) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(target.path)
    poller.register(connection, select.EPOLLIN)
    return connection
