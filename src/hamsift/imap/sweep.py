"""One pass over an account. If nothing has changed, it costs one STATUS for each folder."""

import time
from collections.abc import Sequence

from hamsift.batches import batches
from hamsift.errors import MailboxError
from hamsift.imap import arrivals, keeping, letters, moving
from hamsift.imap.server import Status
from hamsift.imap.session import Session
from hamsift.ledger.mailboxes import Folder

MOST_EXISTING = 20_000
_NOTED_SECONDS = 600  # how stale the stored time of a quiet folder's last look may be
_SHARE = 200  # of a side folder's arrivals in one pass, so that new spam does not wait for them


def side_folders(session: Session) -> list[str]:
    return session.with_role("archive", "other")


def sweep(session: Session, sides: Sequence[str] | None = None) -> bool:
    """Junk, Sent and the inbox, and then all other folders, or a share of the work in `sides`.

    Returns whether work was left over.
    """
    if not session.dry_run:
        session.make_sure_of_claim()
        moving.carry_out(session)
    with session.mailbox() as mailbox:
        known = mailbox.folders()
        for name in known.keys() - session.roles.keys() if not session.dry_run else ():
            mailbox.forget_places(name)
    most = None if sides is None else _SHARE
    # Junk comes before the rest, so that a rescue finds its message known; and Sent, for trust.
    looks = [_look(session, known, name, most) for name in session.with_role("junk", "sent")]
    looks += [_look(session, known, name, None) for name in session.with_role("inbox")]
    if not session.dry_run:
        moving.carry_out(session)
    for name in side_folders(session) if sides is None else sides:
        looks.append(_look(session, known, name, most))
    done = [_finish(session, *look, whole=sides is None) for look in filter(None, looks)]
    return not all(done)


def sweep_existing(session: Session, *, move: bool) -> None:
    """Judge the mail that lies in the inbox already, as if it were new.

    Without `move`, that is left to the process that is watching the account.
    """
    [inbox] = session.with_role("inbox")
    handled = {action.identity for action in session.actions}
    status = session.server.status(inbox)
    session.server.open(inbox, status.validity)
    for uids in batches(session.server.newest(status.messages, MOST_EXISTING), lambda _: 0):
        session.server.open(inbox, status.validity)
        found = letters.fetch(session.server, inbox, uids)
        unseen = [letter for letter in found if letter.identity.hex() not in handled]
        spam = [c for c in arrivals.judge_delivered(session, unseen, remember_all=False) if c.wish]
        if spam and not session.dry_run:
            with session.mailbox() as mailbox:
                mailbox.save(copies=spam)
            if move:
                moving.carry_out(session)


def _look(
    session: Session, known: dict[str, Folder], name: str, most: int | None
) -> tuple[Folder, Status, float] | None:
    began = time.time()
    status = session.server.try_status(name)
    if status is None:
        if session.roles[name] in ("inbox", "junk"):
            raise MailboxError(f"the server will not open the folder {name}")
        return None
    folder = known.get(name)
    if folder is None or folder.validity != status.validity:
        looked = folder.looked if folder else min((f.looked for f in known.values()), default=began)
        fresh = arrivals.starting_point(session, name, status, looked)
        if not session.dry_run:
            with session.mailbox() as mailbox:
                if folder:
                    mailbox.forget_places(name)
                mailbox.save([fresh])
        folder = fresh
    return arrivals.take_in(session, folder, status, most), status, began


def _finish(session: Session, folder: Folder, status: Status, began: float, whole: bool) -> bool:
    if folder.next_uid < status.next_uid:
        return False
    stale = began > folder.looked + _NOTED_SECONDS
    unseen_flags = not status.modseq and (whole or stale)
    due = folder.mark != status.mark or keeping.is_due(session, folder, unseen_flags)
    if due:
        keeping.revisit(session, folder)
    if (due or stale) and not session.dry_run:
        with session.mailbox() as mailbox:
            mailbox.save([folder._replace(mark=status.mark, looked=began)])
    return True
