"""The parsers on any bytes, whole and in pieces."""

import zlib
from contextlib import suppress

import pytest
from clients import NEGOTIATION, crlf, frame, milter_frames, spamd_request
from hypothesis import given
from hypothesis import strategies as st
from synthetic import message

from hamsift import Verdict
from hamsift.serve import milter_wire, spamd_wire

RAW = b"X-Spam-Flag: YES\n" + message("ham", 1)


def pieces(data, size):
    return [data[at : at + size] for at in range(0, len(data), size)]


def converse(chunks):
    conversation, sent, delivered = milter_wire.Conversation(10_000), b"", []
    for chunk in chunks:
        while True:
            replies, one = conversation.receive(chunk)
            sent, chunk = sent + replies, b""
            if one is None:
                break
            delivered.append(one)
    return sent, delivered


def request_of(chunks):
    reader = spamd_wire.Reader(10_000)
    return next(filter(None, map(reader.receive, [*chunks, b""])))


def mutated(original):
    def apply(edits):
        data = bytearray(original)
        for at, length, new in edits:
            data[at : at + length] = new
        return bytes(data)

    edit = st.tuples(st.integers(0, 120), st.integers(0, 8), st.binary(max_size=8))
    return st.lists(edit, max_size=4).map(apply)


@given(st.integers(1, 2000))
def test_a_milter_conversation_reads_the_same_in_any_pieces(size):
    _, delivered = converse(pieces(NEGOTIATION + milter_frames(RAW) * 2, size))
    assert delivered == [(crlf(RAW), "4Q7", ["team@example.org"], {b"x-spam-flag": 1})] * 2


def test_an_old_mail_server_gets_a_reply_to_every_step():
    offer = frame(b"O", bytes.fromhex("00000002 0000003f 00000000"))
    sent, _ = converse([offer + frame(b"C", b"h\0U") + frame(b"L", b"To\0a\0")])
    assert sent == frame(b"O", bytes.fromhex("00000002 00000011 00000000")) + frame(b"c") * 2


@given(mutated(NEGOTIATION + milter_frames(RAW)), st.integers(1, 300))
def test_a_damaged_milter_conversation_is_refused_or_reads_the_same_in_pieces(data, size):
    def outcome(chunks):
        with suppress(milter_wire.BrokenFrameError):
            return converse(chunks)

    assert outcome([data]) == outcome(pieces(data, size))


@given(st.integers(1, 2000), st.booleans())
def test_a_spamd_request_reads_the_same_in_any_pieces(size, compressed):
    request = spamd_request("CHECK", RAW)
    if compressed:
        request = spamd_request("CHECK", zlib.compress(RAW), "Compress: zlib")
    assert request_of(pieces(request, size)).raw == RAW


@given(mutated(spamd_request("HEADERS", zlib.compress(RAW), "Compress: zlib")), st.integers(1, 300))
def test_a_damaged_spamd_request_is_refused_or_reads_the_same_in_pieces(data, size):
    def outcome(chunks):
        with suppress(spamd_wire.RefusalError):
            return request_of(chunks)

    assert outcome([data]) == outcome(pieces(data, size))


def test_a_request_with_no_length_ends_when_the_client_does():
    assert request_of([b"CHECK SPAMC/1.2\r\n\r\n", RAW]).raw == RAW
    with pytest.raises(spamd_wire.RefusalError, match="shorter"):
        request_of([spamd_request("CHECK", RAW)[:-1]])


@given(st.floats(-50, 50), st.floats(0.1, 30), st.booleans())
def test_exim_finds_a_score_that_agrees_with_the_verdict(log_odds, cut, spam):
    verdict = Verdict("spam" if spam else "unsure", 0.5, log_odds, cut, ())
    reply = spamd_wire.answer(spamd_wire.Request("REPORT", 2, {}, RAW), verdict, b"id")
    status = reply.decode("ascii").split("\r\n")[1].split()
    assert status[:2] == ["Spam:", str(spam)]
    assert (float(status[3]) >= float(status[5])) == spam
