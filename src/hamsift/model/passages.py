"""Which passages of a message are evidence, and for which of the three blocks."""

import re
import zlib
from functools import lru_cache
from typing import NamedTuple

from hamsift.mail.headers import Header, decode_words
from hamsift.mail.message import Message
from hamsift.text.fold import fold

TEXT, HEADERS, CHARACTERS = range(3)
BLOCKS = 3
BLOCK_MASK, PAIRS = 0b011, 0b100

# More of a long message costs time and adds no accuracy, and padding at its end counts for nothing.
_SUBJECT, _ONE_PART, _ALL_PARTS, _OPENING = 300, 4_000, 6_000, 500
_HEADER, _LINK, _MOST_HEADERS, _MOST_PARTS, _MOST_LINKS = 400, 100, 200, 20, 20

# Filters and mail readers invent X- headers without end, so only the senders' own are let in.
_SENDERS_OWN = re.compile(
    r"x-(?:mailer|priority|msmail-priority|mimeole|originating-(?:ip|email)|sender|x-sender|loop"
    r"|authentication-warning|accept-language|mailman-version|mailing-list|listprocessor-version"
    r"|php-[a-z-]+|ms-has-attach|original-to|envelope-(?:to|from)|mime-autoconverted|newsreader"
    r"|authenticated-sender|auto-response-suppress|github-reason|original-sender|to|cc|url)"
)
# Dates, the marks of filters and mail readers, and what only repeats other headers.
_NO_EVIDENCE = re.compile(
    r".*(?:date|spam|virus|scan|filter|bogos|junk|score|ironport|hamsift).*|status|lines|expires"
    r"|content-length|arc-.*|list-(?!id).*|references|errors-to|autocrypt|ui-outboundreport"
)
_WITH_PAIRS = frozenset(["received", "from", "subject", "message-id", "x-mailer"])
_WITH_SHAPE = frozenset(["message-id", "date", "from", "to", "subject", "content-type"])
_SIGNER = re.compile(r";\s*[ds]=([^;]*)")
_FILTERS_TAG = re.compile(
    r"(?:[\[{(<]|\*+) ?(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)\b"
    r"[^\]})>*]{0,20}(?:[\]})>]|\*+)\s*",
    re.IGNORECASE,
)


class Place(NamedTuple):
    """Where in a message a passage stands. The same word in two places is two features."""

    name: str
    code: int  # a salt, whose low bits hold the block and whether pairs count


@lru_cache(maxsize=1024)
def place(name: str, block: int, pairs: bool = False) -> Place:
    return Place(name, zlib.crc32(name.encode()) << 3 | pairs * PAIRS | block)


_WORDS = place("text", TEXT, pairs=True)
_LINKS = place("link", TEXT)
_PARTS = place("part", HEADERS)
OPENING = place("characters", CHARACTERS)


class _Rule(NamedTuple):
    words: Place | None
    shape: Place | None
    name: str


@lru_cache(maxsize=4096)
def _rule(header_name: str) -> _Rule:
    name = header_name.lower()
    counts = _SENDERS_OWN.fullmatch(name) if name[:2] == "x-" else not _NO_EVIDENCE.fullmatch(name)
    words = place(f"{name} header", HEADERS, name in _WITH_PAIRS) if counts else None
    return _Rule(words, place(f"{name} shape", HEADERS) if name in _WITH_SHAPE else None, name)


class Passages:
    """The passages of several messages, gathered so that they can be hashed at once."""

    def __init__(self, messages: list[Message]) -> None:
        self.texts: list[str] = []  # read as words
        self.places: list[Place] = []
        self.shapes: list[str] = []  # read for their pattern of letters, digits and signs
        self.shape_places: list[Place] = []
        self.openings: list[bytes] = []  # read as runs of three bytes; one for each message
        self.ends: list[int] = []  # for each message, how many texts there are so far
        self.shape_ends: list[int] = []
        for message in messages:
            subject = _untagged(message.subject[:_SUBJECT])
            self._add_text(message, subject)
            self._add_headers(message.headers, subject)
            self.ends.append(len(self.texts))
            self.shape_ends.append(len(self.shapes))

    def _add_text(self, message: Message, subject: str) -> None:
        body = _body(message.texts)
        words, disguises = fold(f"{subject} {body}")
        if sum(map(len, message.texts)) > _ONE_PART and _is_padding(words):
            body = _body([" ".join(fold(text).text.split()) for text in message.texts])
            words = f"{fold(subject).text} {body}"
        opening = f"{subject}\n{body[:_OPENING]}".encode()
        self.openings.append(opening[:_OPENING])

        parts = [f"{p.media_type} {p.charset} {p.filename}" for p in message.parts[:_MOST_PARTS]]
        self.texts += [words, fold(" ".join(parts)[:_ONE_PART]).text, ""]
        self.places += [_WORDS, _PARTS, OPENING]
        if message.links:
            links = " ".join([link[:_LINK] for link in message.links[:_MOST_LINKS]])
            self.texts.append(fold(links).text)
            self.places.append(_LINKS)
        signs = [*disguises, *message.limits, _length_sign(len(body).bit_length())]
        if message.hidden:
            signs += [
                "hidden text",
                f"hidden text under {4 ** (message.hidden.bit_length() // 2 + 1):,} characters",
            ]
        for sign in signs:
            self.texts.append("")
            self.places.append(place(sign, HEADERS))

    def _add_headers(self, headers: list[Header], subject: str) -> None:
        for header_name, whole in headers[:_MOST_HEADERS]:
            words, shape, name = _rule(header_name)
            value = subject if name == "subject" else whole[:_HEADER]
            if shape:
                self.shapes.append(value)
                self.shape_places.append(shape)
            if words is None:
                continue
            if name == "received":
                value = value.rpartition(";")[0] or value  # a date follows the semicolon
            elif name.endswith("signature"):
                value = " ".join(_SIGNER.findall(whole))[:_HEADER]
            if "=?" in value or not value.isascii():
                value = fold(decode_words(value)).text
            self.texts.append(value)
            self.places.append(words)


def _untagged(subject: str) -> str:
    """A subject without the "[SPAM]" that another filter put on it."""
    return _FILTERS_TAG.sub("", subject)


def _body(texts: list[str]) -> str:
    """The start of each part, so that no one part can crowd out the others."""
    # Twice the length, since carriage returns must make no difference to what is kept.
    starts = [text[: 2 * _ONE_PART].replace("\r", "")[:_ONE_PART].strip() for text in texts]
    return " ".join(starts)[:_ALL_PARTS]


def _is_padding(words: str) -> bool:
    """Whether blanks or invisible characters fill the room, and so push the words out of it."""
    sample = words[::7]
    return 7 * len("".join(sample.split())) < _ONE_PART // 4


@lru_cache
def _length_sign(bits: int) -> str:
    return f"text under {1 << bits:,} characters"
