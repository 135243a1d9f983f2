"""The messages that have turned up in a folder since the last look, and what is done about them."""

import time
from collections import defaultdict

from hamsift.batches import batches
from hamsift.imap import letters, meaning
from hamsift.imap.letters import Letter
from hamsift.imap.meaning import Meaning
from hamsift.imap.server import Status
from hamsift.imap.session import Session
from hamsift.ledger import history
from hamsift.ledger.mailboxes import Copy, Folder
from hamsift.mail.extract import extract

_AT_ONCE = 200
_READ_AGAIN = 5_000  # of a folder that is new to us or was renumbered
RENUMBERED = "renumbered"  # a folder's mark until that is done


def starting_point(session: Session, name: str, status: Status, looked: float) -> Folder:
    """For a folder with no valid state. Its recent messages are known again by their keys."""
    session.server.open(name, status.validity)
    uids = session.server.newest(status.messages, _READ_AGAIN)
    first = uids[0] if uids else status.next_uid
    return Folder(name, status.validity, first, first, RENUMBERED, looked)


def take_in(session: Session, folder: Folder, status: Status, most: int | None) -> Folder:
    """Deal with the arrivals, or `most` of them. Returns the folder's new state."""
    if folder.next_uid >= status.next_uid:
        return folder
    session.server.open(folder.name, folder.validity)
    uids = session.server.uids_from(folder.next_uid)
    for some in batches(uids[:most], lambda _: 0, _AT_ONCE):
        folder = folder._replace(next_uid=some[-1] + 1)
        copies = _deal_with(session, folder, some)
        if not session.dry_run:
            with session.mailbox() as mailbox:
                mailbox.save([folder], copies)
    if most is None or len(uids) <= most:
        return folder._replace(next_uid=max(folder.next_uid, status.next_uid))
    return folder


def still_in_junk(session: Session, uids: list[int]) -> set[int]:
    with session.mailbox() as mailbox:
        folders = mailbox.folders()
    present: set[int] = set()
    for name in session.with_role("junk")[:1] if any(uids) else ():
        if name in folders and session.server.status(name).validity == folders[name].validity:
            session.server.open(name, folders[name].validity)
            present |= session.server.facts(uids).keys()
    return present


def judge_delivered(session: Session, delivered: list[Letter], *, remember_all: bool) -> list[Copy]:
    """Spam gets the wish to be moved, and the rest is watched to see if it is kept."""
    copies = []
    judged = list(zip(delivered, session.judge(delivered), strict=True))
    for letter, verdict in judged:
        spam = verdict.verdict == "spam"
        session.report("junk" if spam else "keep", [letter], [verdict])
        copies.append(_copy(letter)._replace(wish="junk") if spam else _watched(letter))
    noted = [pair for pair in judged if remember_all or pair[1].verdict == "spam"]
    session.remember([letter for letter, _ in noted], [verdict for _, verdict in noted])
    return copies


def _deal_with(session: Session, folder: Folder, uids: list[int]) -> list[Copy]:
    """Lessons are stored before the places, and a repeated lesson changes nothing."""
    server, role = session.server, session.roles[folder.name]
    server.open(folder.name, folder.validity)
    if role == "sent":
        heads = (extract(head) for _, head in server.download(server.facts(uids), "HEADER"))
        addresses = [address for head in heads for address in letters.recipients(head)]
        with session.mailbox() as mailbox:
            mailbox.add_correspondents(() if session.dry_run else addresses)
        return []
    with session.mailbox() as mailbox:
        ours = mailbox.known_uids(folder.name, uids)
    arrived = list(letters.fetch(server, folder.name, [uid for uid in uids if uid not in ours]))
    with session.mailbox() as mailbox:
        before = mailbox.by_key(letter.key for letter in arrived)
    groups: defaultdict[Meaning, list[Letter]] = defaultdict(list)
    renumbered = folder.mark == RENUMBERED
    for letter in arrived:
        last, age = before.get(letter.key), int(folder.looked) - letter.facts.time
        if role == "junk":
            groups[meaning.in_junk(last, age, renumbered)].append(letter)
        else:
            meant = meaning.elsewhere(last, folder.name, role == "inbox", age, renumbered)
            groups[meant].append(letter)
    if role == "junk":
        _in_junk(session, groups)
        return [_copy(letter)._replace(junk=1) for letter in arrived]
    return _elsewhere(session, groups, before)


def _in_junk(session: Session, groups: dict[Meaning, list[Letter]]) -> None:
    session.teach(groups[Meaning.JUNKED], "spam")
    filtered = groups[Meaning.FILTERED]
    for letter, verdict in zip(filtered, session.judge(filtered), strict=True):
        query = "another filter put it in Junk" if verdict.verdict != "spam" else ""
        session.remember([letter], [verdict], query)


def _elsewhere(
    session: Session, groups: dict[Meaning, list[Letter]], before: dict[bytes, Copy]
) -> list[Copy]:
    copies = judge_delivered(session, groups[Meaning.DELIVERED], remember_all=True)
    copies += map(_watched, groups[Meaning.FOUND])
    for letter in (*groups[Meaning.REFILED], *groups[Meaning.NOTHING]):
        last = before[letter.key]
        copies.append(_copy(letter)._replace(time=last.time, waiting=last.waiting))
    if groups[Meaning.REFILED] and not session.dry_run:
        with session.filter.ledger() as database:
            refiled = [letter.identity for letter in groups[Meaning.REFILED]]
            history.dismiss(database, session.account.person, refiled)

    # Some programs move by copying first, and a second delivery can look just the same.
    main_junk = session.with_role("junk")[:1]
    origins = [
        (letter, before[letter.key].uid * (before[letter.key].folder in main_junk))
        for letter in groups[Meaning.RESCUED]
    ]
    present = still_in_junk(session, [uid for _, uid in origins])
    session.teach([letter for letter, uid in origins if uid not in present], "ham")
    return copies + [
        _copy(letter)._replace(waiting="rescue", junk_uid=uid) if uid in present else _copy(letter)
        for letter, uid in origins
    ]


def _copy(letter: Letter) -> Copy:
    return Copy(letter.key, letter.folder, letter.uid, 0, time.time())


def _watched(letter: Letter) -> Copy:
    return _copy(letter)._replace(time=min(letter.facts.time, time.time()), waiting="kept")
