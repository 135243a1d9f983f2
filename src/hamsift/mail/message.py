"""A message as a person sees it."""

import re
from typing import NamedTuple

from hamsift.mail.encodings import to_text
from hamsift.mail.extract import Extract, Part
from hamsift.mail.headers import Header, decode_words

# Only the lines of the armour itself go: prose put between the markers is still read.
_ARMOUR = re.compile(
    r"-----BEGIN PGP (?:MESSAGE|SIGNATURE|PUBLIC KEY BLOCK)-----\s*+"
    r"(?:(?:Version|Comment|Charset|Hash): .*+\s*+)*+(?:[A-Za-z0-9+/=]++\r?\n\s*+)*+"
)
_CALENDAR_FOLD = re.compile(r"\r?\n[ \t]")
_CALENDAR_TEXT = re.compile(
    r"""^(?:SUMMARY|LOCATION|DESCRIPTION|COMMENT|URL)(?:;(?:[^:"\n]|"[^"\n]*+")*+)?:(.*)""",
    re.MULTILINE | re.IGNORECASE,
)


class Message(NamedTuple):
    headers: list[Header]  # values as sent, folded and encoded
    subject: str
    texts: list[str]  # what each text part shows; HTML first, since mail programs prefer it
    links: list[str]  # of HTML anchors and images
    hidden: int  # characters of hidden text
    parts: list[Part]
    limits: list[str]


def read(extract: Extract) -> Message:
    """Decode the text parts and render the HTML ones."""
    texts: list[str] = []
    links: list[str] = []
    hidden = pages = 0
    passed = extract.limits.copy()
    for part in extract.parts:
        if not part.body:
            continue
        text = to_text(part.body, part.charset)
        if is_page := part.media_type == "text/html":
            if not pages:
                from hamsift.mail.html import PageReader  # slow to import, and often not needed

                reader = PageReader(passed)
            page = reader.read(text)
            text = page.text
            links += page.links
            hidden += page.hidden
        elif part.media_type == "text/calendar":
            text = _event_text(text)
        elif "-----BEGIN PGP " in text:
            text = _ARMOUR.sub("", text)
        texts.insert(pages if is_page else len(texts), text)
        pages += is_page
    subject = header_text(extract.headers, "subject")
    passed = passed and list(dict.fromkeys(passed))
    return Message(extract.headers, subject, texts, links, hidden, extract.parts, passed)


def header_text(headers: list[Header], wanted: str) -> str:
    """The first field named `wanted`, which is in lower case, as a mail program shows it."""
    for name, value in headers:
        if name.lower() == wanted:
            return decode_words(value).strip()
    return ""


def _event_text(calendar: str) -> str:
    text = "\n".join(_CALENDAR_TEXT.findall(_CALENDAR_FOLD.sub("", calendar)))
    return text.replace("\\n", "\n").replace("\\N", "\n").replace("\\", "")
