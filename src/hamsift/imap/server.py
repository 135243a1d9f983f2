"""A connection to an IMAP server. Nothing here marks mail as read or expunges a whole folder."""

import imaplib
import ssl
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from imapclient import IMAPClient

from hamsift.batches import batches
from hamsift.errors import MailboxError
from hamsift.imap import roles
from hamsift.imap.logins import Login

_READ_SECONDS = 60
_FETCHED_BYTES = 20 << 20  # of one message: more than its identity depends on
_AT_ONCE, _BYTES_AT_ONCE = 500, 4 << 20
_GLANCE_SECONDS, _POLL_SECONDS = 0.2, 1.0


class Status(NamedTuple):
    validity: int
    next_uid: int
    messages: int
    modseq: int  # 0 without CONDSTORE

    @property
    def mark(self) -> str:
        return " ".join(map(str, self))


class Facts(NamedTuple):
    flags: frozenset[str]  # in lower case
    time: float  # when it was delivered; a move keeps this
    size: int


class Server:
    def __init__(self, client: IMAPClient, login: Login) -> None:
        self._client, self._login = client, login
        self._selected = False
        self._prefix = ""
        self._foreign: tuple[str, ...] = ()
        if self.can("NAMESPACE"):
            own, *others = client.namespace()
            self._prefix = own[0][0] if own else ""
            self._foreign = tuple(p for spaces in others for p, _ in spaces or () if p)

    def can(self, capability: str) -> bool:
        return bool(self._client.has_capability(capability))

    def folders(self) -> dict[str, roles.Role]:
        listed = [
            roles.Listed(_words(attributes), (delimiter or b"").decode(), str(name))
            for attributes, delimiter, name in self._client.list_folders()
        ]
        return roles.assign(listed, self._login.folders, self._foreign)

    def create_junk(self) -> str:
        name = f"{self._prefix}Junk"
        self._client.create_folder(name)
        self._client.subscribe_folder(name)
        return name

    def status(self, folder: str) -> Status:
        if self._selected:  # or the status of that folder may be out of date
            self._client.unselect_folder() if self.can("UNSELECT") else self._client.noop()
            self._selected = False
        items = ["UIDVALIDITY", "UIDNEXT", "MESSAGES", "HIGHESTMODSEQ"]
        found = self._client.folder_status(folder, items[: 3 + self.can("CONDSTORE")])
        return Status(*(found.get(item.encode(), 0) for item in items))

    def try_status(self, folder: str) -> Status | None:
        """None for a folder that is listed but refused, such as one that has just been deleted."""
        try:
            return self.status(folder)
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error:
            return None

    def open(self, folder: str, validity: int, *, writing: bool = False) -> Status:
        """The folder that the calls below are about. Its UIDs must still mean what they did."""
        found = self._client.select_folder(folder, readonly=not writing)
        self._selected = True
        if found[b"UIDVALIDITY"] != validity:
            raise MailboxError(f"the folder {folder} has just been renumbered")
        return Status(validity, found.get(b"UIDNEXT", 0), found[b"EXISTS"], 0)

    def uids_from(self, first: int) -> list[int]:
        # A range that ends in * holds the last message even if that lies below its start.
        return sorted(uid for uid in self._client.search(f"UID {first}:*") if uid >= first)

    def newest(self, messages: int, most: int) -> list[int]:
        if not messages or not most:
            return []
        return sorted(self._client.search(f"{max(messages - most, 0) + 1}:*"))[-most:]

    def facts(self, uids: Iterable[int]) -> dict[int, Facts]:
        """Of those messages that are still there and not marked as deleted."""
        facts = {}
        for some in batches(filter(None, uids), lambda _: 0, _AT_ONCE):
            for uid, data in self._client.fetch(
                some, ["FLAGS", "INTERNALDATE", "RFC822.SIZE"]
            ).items():
                flags, date = frozenset(_words(data.get(b"FLAGS", ()))), data.get(b"INTERNALDATE")
                if "\\deleted" not in flags and b"RFC822.SIZE" in data:
                    moment = date.timestamp() if date else time.time()
                    facts[uid] = Facts(flags, moment, data[b"RFC822.SIZE"])
        return facts

    def download(self, facts: dict[int, Facts], part: str = "") -> Iterator[tuple[int, bytes]]:
        for some in batches(facts, lambda uid: facts[uid].size, _AT_ONCE, _BYTES_AT_ONCE):
            yield from self._download(some, part)

    def _download(self, uids: list[int], part: str) -> Iterator[tuple[int, bytes]]:
        try:
            found = self._client.fetch(uids, [f"BODY.PEEK[{part}]<0.{_FETCHED_BYTES}>"])
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error:  # one message that the server cannot read must not stop all
            for uid in uids if len(uids) > 1 else ():
                yield from self._download([uid], part)
            return
        for uid in uids:
            data = found.get(uid, {})
            if raw := data.get(f"BODY[{part}]<0>".encode()) or data.get(f"BODY[{part}]".encode()):
                yield uid, raw

    def send(self, uids: Sequence[int], target: str) -> dict[int, int]:
        """Move the messages, or without MOVE copy them. Returns their new UIDs, if it is told."""
        self._client._imap.untagged_responses.pop("COPYUID", None)  # IMAPClient does not pass it on
        (self._client.move if self.can("MOVE") else self._client.copy)(uids, target)
        landed: dict[int, int] = {}
        for response in self._client._imap.untagged_responses.pop("COPYUID", ()):
            _, old, new = response.decode().split()
            landed.update(zip(_numbers(old), _numbers(new), strict=False))
        return landed

    def drop_originals(self, uids: Sequence[int]) -> None:
        """End a move by copy. Without UIDPLUS they stay, marked, until a mail program expunges."""
        if uids:
            self._client.add_flags(uids, [b"\\Deleted"], silent=True)
            if self.can("UIDPLUS"):
                self._client.uid_expunge(uids)

    def wait(self, seconds: float, wake: threading.Event) -> None:
        """Until something happens in the open folder, `wake` is set, or the time is up."""
        end = time.monotonic() + seconds
        if not self.can("IDLE"):
            while not wake.wait(_POLL_SECONDS) and time.monotonic() < end:
                if _is_news(self._client.noop()[1]):
                    return
            return
        self._client.idle()
        while not wake.is_set() and (began := time.monotonic()) < end:
            responses = self._client.idle_check(_GLANCE_SECONDS)
            # A closed connection comes back at once with nothing.
            closed = not responses and time.monotonic() - began < _GLANCE_SECONDS / 2
            if closed or _is_news(responses):
                break
        self._client.idle_done()


@contextmanager
def connect(login: Login) -> Iterator[Server]:
    """Any fault of the network or the server, also within, comes out as a MailboxError."""
    secret = login.token() if login.token_command else login.password
    client, signed_in = None, False
    try:
        context = ssl.create_default_context(cafile=login.ca_file or None)
        client = IMAPClient(
            login.host,
            login.port,
            ssl=login.security == "tls",
            ssl_context=context,
            timeout=_READ_SECONDS,
        )
        client.normalise_times = False
        if login.security == "starttls":
            client.starttls(context)
        _sign_in(client, login, secret)
        signed_in = True
        yield Server(client, login)
        with suppress(OSError, imaplib.IMAP4.error):
            client.logout()
    except ssl.SSLCertVerificationError as error:
        raise MailboxError(
            f"the certificate of {login.host} is not trusted ({error.verify_message}):"
            " check the host's name, or give its authority's certificate with --ca-file"
        ) from None
    except (OSError, UnicodeError, imaplib.IMAP4.error) as error:
        cause = str(error).replace(secret or "\0", "...")[:200]
        if signed_in:
            raise MailboxError(f"the talk with {login.host} broke off: {cause}") from None
        if client and not isinstance(error, OSError):
            raise MailboxError(f"{login.host} refused {login.user}: {cause}") from None
        advice = "; does that port want --security starttls?" * isinstance(error, ssl.SSLError)
        raise MailboxError(f"cannot reach {login.host}:{login.port}: {cause}{advice}") from None
    finally:
        if client:
            with suppress(OSError):
                client.shutdown()


def _sign_in(client: IMAPClient, login: Login, secret: str) -> None:
    if not login.token_command:
        (client.plain_login if client.has_capability("AUTH=PLAIN") else client.login)(
            login.user, secret
        )
    elif client.has_capability("AUTH=XOAUTH2"):
        client.oauth2_login(login.user, secret)
    else:
        client.oauthbearer_login(login.user, secret)


def _words(atoms: Iterable[bytes | int]) -> tuple[str, ...]:
    return tuple(a.decode("latin-1").lower() for a in atoms if isinstance(a, bytes))


def _numbers(written: str) -> Iterator[int]:
    """
    >>> list(_numbers("3,7:5"))
    [3, 5, 6, 7]
    """
    for piece in written.split(","):
        ends = sorted(map(int, piece.split(":")))
        yield from range(ends[0], ends[-1] + 1)


def _is_news(responses: list[tuple[object, ...]]) -> bool:
    return any(response[0] != b"OK" for response in responses)
