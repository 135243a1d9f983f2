"""A message as a person sees it."""

import re
from typing import NamedTuple

from hamsift.mail.encodings import to_text
from hamsift.mail.extract import Extract, Part
from hamsift.mail.headers import Fields, decode_words

# Only the lines of the armour itself go: prose put between the markers is still read.
_ARMOUR = re.compile(
    r"-----BEGIN PGP (?:MESSAGE|SIGNATURE|PUBLIC KEY BLOCK)-----\s*+"
    r"(?:(?:Version|Comment|Charset|Hash): .*+\s*+)*+(?:[A-Za-z0-9+/=]++\r?\n\s*+)*+"
)
_OPENING_BYTES = 12_000
_CALENDAR_FOLD = re.compile(r"\r?\n[ \t]")
_CALENDAR_TEXT = re.compile(
    r"""^(?:SUMMARY|LOCATION|DESCRIPTION|COMMENT|URL)(?:;(?:[^:"\n]|"[^"\n]*+")*+)?:(.*)""",
    re.MULTILINE | re.IGNORECASE,
)


class Message(NamedTuple):
    head: str  # the header block
    fields: Fields
    subject: str
    texts: list[str]  # what each text part shows; HTML first, since mail programs prefer it
    links: list[str]  # of HTML anchors and images
    hidden: int  # characters of hidden text
    parts: list[Part]
    limits: list[str]


def read(extract: Extract, whole: bool = False) -> Message:
    """Decode the text parts and render the HTML ones: `whole`, or enough to judge by."""
    texts: list[str] = []
    links: list[str] = []
    hidden = pages = 0
    passed = extract.limits.copy()
    for part in extract.parts:
        if not part.body:
            continue
        is_page = part.media_type == "text/html"
        brief = not whole and part.media_type == "text/plain"
        text = to_text(_opening(part.body) if brief else part.body, part.charset)
        if is_page:
            if not pages:
                from hamsift.mail.html import PageReader  # slow to import, and often not needed

                reader = PageReader(passed)
            page = reader.read(text, whole)
            text = page.text
            links += page.links
            hidden += page.hidden
        elif part.media_type == "text/calendar":
            text = _event_text(text)
        elif "-----BEGIN PGP " in text:
            text = _ARMOUR.sub("", text)
        texts.insert(pages if is_page else len(texts), text)
        pages += is_page
    subject = decode_words(extract.fields.get("subject", "")).strip()
    passed = passed and list(dict.fromkeys(passed))
    return Message(
        extract.head, extract.fields, subject, texts, links, hidden, extract.parts, passed
    )


def _opening(body: bytes) -> bytes:
    """All of it, if blanks or invisible characters may be what fills the start."""
    start = body[:_OPENING_BYTES]
    return start if len(body) <= _OPENING_BYTES or len(set(start[::31])) > 12 else body


def _event_text(calendar: str) -> str:
    text = "\n".join(_CALENDAR_TEXT.findall(_CALENDAR_FOLD.sub("", calendar)))
    return text.replace("\\n", "\n").replace("\\N", "\n").replace("\\", "")
