"""Compare the milter's verdicts with those on the same mail as it is stored. Run it as root.

The corpus goes through a Postfix and a Dovecot on loopback, each message as if from the client in
its topmost Received header. A home learns the earlier part as stored, and judges the later part.
"""

import argparse
import io
import ipaddress
import re
import smtplib
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from fixtures import clients, servers
from sklearn.metrics import roc_auc_score

from hamsift import Filter

RECIPE = """
smtpd_authorized_xclient_hosts = 127.0.0.1
enable_long_queue_ids = yes
inet_protocols = all
in_flow_delay = 0
"""
UNKNOWN = "[UNAVAILABLE]"
SERVERS_HOP = re.compile(rb"\tby mx\.example\.test \(Postfix\) with \w+ id (\w+).*\n(?:\t.*\n)*")


class Mail(NamedTuple):
    """A message as its last client sent it."""

    label: str
    raw: bytes
    name: str
    address: str
    greeting: str  # the whole HELO or EHLO command
    sender: str


class Judged(NamedTuple):
    junked: bool
    score: float


def as_sent(raw: bytes, label: str, hops: int) -> Mail:
    """Take off Return-Path and the top `hops` Received headers, and read the last of those."""
    head, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    kept, received, senders = [], "", {}
    for field in re.split(r"\n(?![ \t])", head.decode("latin-1")):
        name, _, value = field.partition(":")
        name = name.lower()
        if name in ("return-path", "from"):
            found = re.search(r"[\w.+=/-]+@[\w-]+(?:\.[\w-]+)*", value, re.ASCII)
            senders.setdefault(name, found[0] if found else "")
        if name == "received" and hops:
            received, hops = " ".join(value.split()), hops - 1
        elif name != "return-path" and not field.startswith("From "):
            kept.append(field)
    raw = "\n".join(kept).encode("latin-1") + b"\n\n" + body
    sender = senders.get("return-path", senders.get("from", ""))
    return Mail(label, clients.crlf(raw), *client_in(received), sender)


def client_in(received: str) -> tuple[str, str, str]:
    """The name, address and greeting in `from HELO (NAME [ADDRESS]) by ... with PROTOCOL`."""
    origin = received.partition(" by ")[0]
    helo = re.match(r"from ([!-~]+)", origin)
    name = re.search(r"\((?:\S+@)?((?:[a-z0-9][a-z0-9-]*\.)+[a-z]+) \[", origin, re.IGNORECASE)
    address = UNKNOWN
    for text in re.findall(r"[\[(](?:IPv6:)?([0-9a-fA-F.:]+)[\])]", origin):
        try:
            found = ipaddress.ip_address(text)
        except ValueError:
            continue
        address = f"IPV6:{found}" if found.version == 6 else str(found)
    verb = "HELO" if " with smtp " in received.lower() else "EHLO"
    confirmed = name[1] if name and "may be forged" not in origin else UNKNOWN
    return confirmed, address, f"{verb} {helo[1] if helo else 'unknown'}"


def send(port: int, mail: Mail, recipient: str) -> bytes | None:
    """The queue id, or None if Postfix refuses the message."""
    commands = (
        f"XCLIENT NAME={mail.name} ADDR={mail.address}",
        mail.greeting,
        f"MAIL FROM:<{mail.sender}>",
        f"RCPT TO:<{recipient}>",
    )
    with smtplib.SMTP("127.0.0.1", port, "client.example") as smtp:
        if any(smtp.docmd(command)[0] >= 400 for command in commands):
            return None
        code, reply = smtp.data(mail.raw)
    return reply.split()[-1] if code == 250 else None


def deliver(
    dovecot: servers.Dovecot, mails: list[Mail], user: str, recipe: str = ""
) -> list[tuple[bytes, str]]:
    """The stored file and the label of each message that Postfix takes, in order."""
    new = dovecot.maildir(user) / "new"
    # Postfix's log is printed when it stops.
    with redirect_stdout(io.StringIO()), servers.postfix(recipe, dovecot.lmtp_port) as port:
        labels = {send(port, mail, f"{user}@example.test"): mail.label for mail in mails}
        labels.pop(None, None)
        servers.eventually(lambda: len(list(new.glob("*"))) == len(labels), 120)
    if len(labels) < len(mails):
        print(f"Postfix refused {len(mails) - len(labels)} messages", file=sys.stderr)
    stored = {SERVERS_HOP.search(raw)[1]: raw for raw in map(Path.read_bytes, new.glob("*"))}
    return [(stored[queue_id], label) for queue_id, label in labels.items()]


def marked(stored: bytes) -> Judged:
    answer, score = re.search(rb"\nX-Spam-Status: (Yes|No), score=(\S+)", stored).groups()
    return Judged(answer == b"Yes", float(score))


def checked(daemon: servers.Daemon, raw: bytes) -> Judged:
    """The verdict of `hamsift check`, asked of the daemon so that it has the milter's scale."""
    reply = clients.exchange(daemon.connect("spamd"), clients.spamd_request("CHECK", raw))
    answer, score = re.search(rb"Spam: (True|False) ; (\S+)", reply).groups()
    return Judged(answer == b"True", float(score))


def without_trace(stored: bytes) -> bytes:
    return stored[SERVERS_HOP.search(stored).end() :]


def row(title: str, verdicts: list[Judged], stored: list[Judged], labels: list[str]) -> str:
    is_spam = [label == "spam" for label in labels]
    error = 1 - roc_auc_score(is_spam, [verdict.score for verdict in verdicts])
    junked = [label for verdict, label in zip(verdicts, labels, strict=True) if verdict.junked]
    counts = [f"{junked.count(label)} of {labels.count(label)}" for label in ("ham", "spam")]
    gaps = [ours.score - theirs.score for ours, theirs in zip(verdicts, stored, strict=True)]
    cells = [title, f"{error:.2%}", *counts, f"{fmean(gaps):+.2f}", f"{fmean(map(abs, gaps)):.2f}"]
    return f"| {' | '.join(cells)} |"


def read_mail(folder: Path, skip: int, most: int, hops: int) -> list[Mail]:
    lines = (folder / "index").read_text().splitlines()[skip : skip + most]
    entries = [line.split(maxsplit=1) for line in lines]
    return [as_sent((folder / name).read_bytes(), label, hops) for label, name in entries]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with an index, oldest message first")
    parser.add_argument("--skip", type=int, default=0, help="messages to pass over first")
    parser.add_argument("--messages", type=int, default=1_000, help="half of them are learned")
    parser.add_argument(
        "--hops", type=int, default=1, help="Received headers to take off; 2 behind a relay"
    )
    arguments = parser.parse_args()
    mails = read_mail(arguments.corpus, arguments.skip, arguments.messages, arguments.hops)
    earlier, later = mails[: len(mails) // 2], mails[len(mails) // 2 :]
    if any(len({mail.label for mail in part}) < 2 for part in (earlier, later)):
        parser.error("each half of the messages needs both ham and spam")

    with servers.open_folder() as folder, closing(servers.Dovecot(folder)) as dovecot:
        lessons = deliver(dovecot, earlier, "earlier", RECIPE)
        with Filter(folder / "hamsift") as spam_filter:
            spam_filter.learn_many(lessons)
        with servers.Daemon(folder / "hamsift", listeners=("milter", "spamd")) as daemon:
            recipe = f"{RECIPE}smtpd_milters = inet:127.0.0.1:{daemon.port('milter')}"
            delivered = deliver(dovecot, later, "later", recipe)
            stored = [checked(daemon, raw) for raw, _ in delivered]
            bare = [checked(daemon, without_trace(raw)) for raw, _ in delivered]

    labels = [label for _, label in delivered]
    print(f"{len(lessons):,} learned, {len(labels):,} judged.", end=" ")
    print("A gap is a score less that of the stored file; spam begins at 5 points.\n")
    print("| Judged | 1 - AUC | Ham junked | Spam caught | Mean gap | Mean absolute gap |")
    print("|---|---|---|---|---|---|")
    print(row("In the milter", [marked(raw) for raw, _ in delivered], stored, labels))
    print(row("Stored", stored, stored, labels))
    print(row("Stored, without the server's headers", bare, stored, labels))


if __name__ == "__main__":
    main()
