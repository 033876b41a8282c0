"""A client of the server that decides in this process."""

import atexit
import functools
import json
import logging
import os
import warnings
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn, Self

from pgts import _native
from pgts._arguments import count, wrong_type
from pgts._settings import duration


@dataclass(frozen=True)
class ClientStatus:
    """What a `Client` has done in this process. An event is a decision, an activation or a reward.

    Attributes:
        model_version: The version of the pool that decides, once there is one.
        pool_age: The seconds since the server last confirmed that pool.
        queued, sent: The events that the server has yet to confirm, and those that it has.
        spooled: The queued events that are in the spool, and so would outlive the process.
        fallbacks: Decisions that served the baseline because there was no pool.
        skipped: Ids that were left out of decisions, because the catalog lacked them.
        dropped: Decisions that were served but not logged, because the queue was full. Their
            rewards are left out too, so this biases no rate.
        overflowed: Rewards and activations for which even their reserve had no room.
        late: Rewards that came after their decision's window had closed.
        refused, refusal: The events that the server or a firewall refused, and the latest reason.
        failure: Why sending, spooling or fetching the pool is failing now, if it is.
    """

    model_version: int | None
    pool_age: float | None
    queued: int
    spooled: int
    sent: int
    fallbacks: int
    skipped: int
    dropped: int
    overflowed: int
    late: int
    refused: int
    refusal: str | None
    failure: str | None


@dataclass(frozen=True)
class Connection:
    url: str
    bandit: str
    key: str | None
    poll: float
    timeout: float
    max_queue: int
    has_spool: bool
    spool: str | None
    ca_file: str | None


class Client(_native.Client):
    """Decides from a server's pool in this process, and logs to the server in the background.

    `choose` and `reward` do not wait for the network, so they suit threads and asyncio alike, and
    they go on working while the server is down. A child of `fork` may go on using its parent's
    client. Use it in a `with` block, or call `close`. Trouble in the background is logged as a
    warning of the logger "pgts".

    Args:
        url: The server's address, such as "http://localhost:8080".
        bandit: The name of a bandit on that server.
        key: A key with the role "decide" or "admin".
        poll: How often to ask whether the pool has changed, in seconds.
        timeout: How long the server may be silent before a request is given up, in seconds.
        max_queue: With this many events waiting, new decisions are served but not logged.
        spool: The folder in which unsent batches survive a restart. Processes may share it. By
            default it is a private one of this user's. With False, nothing is written to disk.
        ca_file: A PEM file of the certificates to trust, in place of the system's.

    Raises:
        PermissionError: If the server refuses the key. A server that is down is no error.
        ValueError: If it has no such bandit.
        ConnectionError: If its certificate is not trusted, or a proxy refuses to reach it.
    """

    def __init__(
        self,
        url: str,
        bandit: str,
        key: str | None = None,
        *,
        poll: float | timedelta = 0.25,
        timeout: float | timedelta = 5.0,
        max_queue: int = 1_000_000,
        spool: str | os.PathLike[str] | bool | None = None,
        ca_file: str | os.PathLike[str] | None = None,
    ) -> None:
        for name, text in (("url", url), ("bandit", bandit), ("key", "" if key is None else key)):
            if not isinstance(text, str):
                raise wrong_type(name, "a string", text)
        paths = None if isinstance(spool, bool) else spool, ca_file
        folder, ca_file = (None if path is None else os.fsdecode(path) for path in paths)
        lengths = duration("poll", poll), duration("timeout", timeout)
        limit = count("max_queue", max_queue)
        self._name = bandit
        self._connect(
            Connection(url, bandit, key, *lengths, limit, spool is not False, folder, ca_file)
        )
        _OPEN.add(self)
        _close_all_before_os_exit()

    def flush(self, timeout: float | timedelta | None = None) -> None:
        """Wait until the server has stored all that was queued before this call.

        It waits through an outage, for at most `timeout` seconds if that is given. It warns of any
        event that was refused or dropped since the last flush. Under asyncio, use
        `await asyncio.to_thread(client.flush)`.

        Raises:
            TimeoutError, PermissionError, ConnectionError: The events are then still queued.
        """
        self._flush(None if timeout is None else duration("timeout", timeout))
        self._warn_of_losses()

    def status(self) -> ClientStatus:
        """Counts of what has become of this process's events, and any present failure."""
        return ClientStatus(**json.loads(self._status()))

    def close(self) -> None:
        """Send what is queued for as long as the server takes it, and stop.

        The spool keeps the rest. What it does not keep is lost, and this warns of it.
        """
        if self._close():
            self._warn_of_losses()

    def _warn_of_losses(self) -> None:
        for loss in self._new_losses():
            warnings.warn(loss, stacklevel=3)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        # Importing it takes as long as all the rest of this package.
        import asyncio

        await asyncio.to_thread(self.close)

    def __del__(self) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Client cannot be pickled or copied; make one in each process")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of bandit {self._name!r}>"


_OPEN: weakref.WeakSet[Any] = weakref.WeakSet()


def log(warning: str) -> None:
    logging.getLogger("pgts").warning("%s", warning)


def properties_json(properties: object) -> str:
    """A value that JSON lacks, such as a Decimal, becomes its text, which the server reads."""
    if not isinstance(properties, Mapping):
        raise wrong_type("properties", "a mapping", properties)
    return json.dumps(dict(properties), default=str)


# What `os._exit` has been replaced by, so that it is replaced only once.
_EXITS: set[object] = set()


@atexit.register
def _close_all() -> None:
    for client in list(_OPEN):
        client.close()


def _close_all_before_os_exit() -> None:
    """Forked workers end with `os._exit`, which runs no exit hooks."""
    if (exit_at_once := os._exit) in _EXITS:
        return

    @functools.wraps(exit_at_once)
    def close_and_exit(status: int) -> NoReturn:
        try:
            _close_all()
        finally:
            exit_at_once(status)

    _EXITS.add(close_and_exit)
    os._exit = close_and_exit
