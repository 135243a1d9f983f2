"""What has become of the messages that lie in a folder: answered, read and kept, or gone."""

import time

from hamsift.batches import batches
from hamsift.imap import arrivals, letters
from hamsift.imap.session import Session
from hamsift.ledger import history
from hamsift.ledger.history import DAY
from hamsift.ledger.mailboxes import Copy, Folder

_WATCHED_DAYS = 45  # mail that is still unread by then says nothing
_COPYING_SECONDS = 300  # the time that a mail program has to finish a move by copy
_IDENTITY = slice(16)


def is_due(session: Session, folder: Folder, flags_may_have_changed: bool) -> bool:
    """Whether a folder whose status is the same as before needs a look all the same."""
    with session.mailbox() as mailbox:
        waiting = mailbox.waiting(folder.name)
    ripe = time.time() - session.filter.settings.kept_days * DAY
    ripe_before = folder.looked - session.filter.settings.kept_days * DAY
    return any(
        flags_may_have_changed or copy.waiting == "rescue" or ripe_before < copy.time <= ripe
        for copy in waiting
    )


def revisit(session: Session, folder: Folder) -> None:
    with session.mailbox() as mailbox:
        waiting = mailbox.waiting(folder.name)
        doubted = [
            copy
            for identity in history.doubted(mailbox.database, session.account.name)
            for copy in mailbox.by_identity(identity)
            if copy.folder == folder.name and not copy.wish
        ]
    if not waiting and not doubted:
        return
    copied = [copy for copy in waiting if copy.waiting == "rescue"]
    in_junk = arrivals.still_in_junk(session, [copy.junk_uid or 0 for copy in copied])
    session.server.open(folder.name, folder.validity)
    facts = session.server.facts({copy.uid for copy in (*waiting, *doubted)})

    now = time.time()
    ripe = now - session.filter.settings.kept_days * DAY
    rescued, kept, over = [], [], []
    for copy in waiting:
        flags = facts[copy.uid].flags if copy.uid in facts else frozenset()
        if copy.waiting == "rescue":
            if copy.uid in facts and copy.junk_uid not in in_junk:
                rescued.append(copy)
            elif now > copy.time + _COPYING_SECONDS:
                over.append(copy)
        elif "\\answered" in flags or ("\\seen" in flags and copy.time <= ripe):
            kept.append(copy)
        elif now > copy.time + _WATCHED_DAYS * DAY:
            over.append(copy)
    for some in batches(rescued, lambda _: 0):
        session.teach(_fetch(session, some), "ham")
    for some in batches(kept, lambda _: 0):
        _infer(session, _fetch(session, some))
    if not session.dry_run:
        with session.mailbox() as mailbox:
            mailbox.stop_waiting(copy.key for copy in (*rescued, *kept, *over))
            gone = [copy.key[_IDENTITY] for copy in doubted if copy.uid not in facts]
            history.dismiss(mailbox.database, session.account.person, gone)


def _fetch(session: Session, copies: list[Copy]) -> list[letters.Letter]:
    return list(letters.fetch(session.server, copies[0].folder, [copy.uid for copy in copies]))


def _infer(session: Session, kept: list[letters.Letter]) -> None:
    """People also open spam and leave it lying, so what looks like spam is asked about."""
    wanted = []
    for letter, verdict in zip(kept, session.judge(kept), strict=True):
        if verdict.verdict == "spam" or (verdict.log_odds > verdict.cut and not verdict.reason):
            session.report("hold back", [letter], [verdict])
            session.remember([letter], [verdict], "it was kept, but looks like spam")
        else:
            wanted.append(letter)
    session.teach(wanted, "ham", inferred=True)
    if wanted and not session.dry_run:
        with session.filter.ledger() as database:
            history.dismiss(database, session.account.person, [one.identity for one in wanted])
