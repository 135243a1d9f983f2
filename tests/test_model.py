import math

import cases
import pytest
import synthetic
from synthetic import lessons, message, messages, near_copy

from hamsift import Filter, InputError, Settings

NEW_SPAM, NEW_HAM = messages("spam", 100, 5000), messages("ham", 100, 5000)


@pytest.fixture
def taught():
    with Filter.in_memory() as spam_filter:
        spam_filter.learn_many(lessons(300))
        yield spam_filter


def junked(spam_filter, raws):
    return sum(verdict.verdict == "spam" for verdict in spam_filter.check_many(raws))


def test_it_sorts_mail_that_it_has_not_seen(taught):
    assert junked(taught, NEW_SPAM) >= 95
    assert {verdict.verdict for verdict in taught.check_many(NEW_HAM)} == {"ham"}


def test_a_batch_gets_the_verdicts_of_its_messages_alone(taught):
    raws = [b"", *NEW_SPAM, b"\n", *(case.data for case in cases.small_cases()), b"To: a"]
    for together, raw in zip(taught.check_many(raws), raws, strict=True):
        assert together.log_odds == pytest.approx(taught.check(raw).log_odds, abs=1e-4)
        assert together.probability == pytest.approx(1 / (1 + math.exp(-together.log_odds)))


def test_the_starter_alone_ranks_mail_but_junks_none():
    spam = cases.mail("FREE money!", cases.part("Click here now to claim your free cash offer!"))
    ham = cases.mail("Re: patch", cases.part("I think the bug is in the old kernel, as you wrote."))
    with Filter.in_memory() as spam_filter:
        assert [v.verdict for v in spam_filter.check_many([spam, ham])] == ["unsure", "ham"]
    with Filter.in_memory(Settings(starter=False)) as spam_filter:
        assert spam_filter.check(spam).probability == 0.5


@pytest.mark.parametrize(("spam", "ham"), [(1, 0), (500, 0), (500, 3), (10, 10), (800, 21)])
def test_thin_or_one_sided_training_junks_no_wanted_mail(spam, ham):
    with Filter.in_memory() as spam_filter:
        spam_filter.learn_many((raw, "spam") for raw in messages("spam", spam))
        spam_filter.learn_many((raw, "ham") for raw in messages("ham", ham))
        assert junked(spam_filter, NEW_HAM) == 0


@pytest.mark.parametrize("first", ["spam", "ham"])
def test_one_label_and_then_the_other_does_as_well_as_mixed(taught, first):
    ordered = sorted(lessons(300), key=lambda lesson: lesson[1] != first)
    with Filter.in_memory() as in_bulk, Filter.in_memory() as singly:
        in_bulk.learn_many(ordered[:300])
        in_bulk.learn_many(ordered[300:])
        for lesson in ordered:
            singly.learn(*lesson)
        assert in_bulk.check_many(NEW_SPAM) == taught.check_many(NEW_SPAM)
        assert junked(singly, NEW_SPAM) >= junked(taught, NEW_SPAM) - 3
        assert junked(singly, NEW_HAM) == 0


@pytest.mark.parametrize(("label", "like"), [("spam", "ham"), ("ham", "spam")])
def test_a_correction_holds_at_once_for_near_copies_and_after_a_rebuild(taught, label, like):
    odd = message(label, 7000, like=like)
    assert taught.check(odd).verdict == like
    taught.learn(odd, label)
    for _ in range(2):
        assert [v.verdict for v in taught.check_many([odd, near_copy(odd)])] == [label, label]
        assert junked(taught, NEW_HAM) == 0
        assert junked(taught, NEW_SPAM) >= 75
        taught.rebuild()


def test_the_very_first_lesson_takes_effect_on_its_copies():
    with Filter.in_memory() as spam_filter:
        spam_filter.learn(NEW_SPAM[0], "spam")
        assert junked(spam_filter, [NEW_SPAM[0], near_copy(NEW_SPAM[0])]) == 2
        assert junked(spam_filter, NEW_SPAM[1:]) == 0


def test_reports_of_missed_spam_alone_raise_the_cut_until_ham_is_taught(taught):
    before = taught.check(NEW_HAM[0]).cut
    for number in range(60):
        missed = message("spam", 7000 + number, like="ham")
        taught.learn(missed, "spam")
        assert junked(taught, [missed, near_copy(missed)]) == 2
    assert junked(taught, NEW_HAM) == 0
    assert taught.check(NEW_HAM[0]).cut > before + 3
    taught.rebuild()
    assert junked(taught, [message("spam", 7000 + n, like="ham") for n in range(60)]) == 60
    taught.learn_many((raw, "ham") for raw in messages("ham", 30, 8000))
    assert taught.check(NEW_HAM[0]).cut < before + 1


def test_other_filters_and_mail_readers_leave_no_evidence(taught):
    marks = (
        b"X-Spam-Flag: YES\nX-Bogosity: Spam\nX-Rspamd-Action: reject\nX-Gmail-Labels: Spam\n"
        b"X-Forefront-Antispam-Report: SCL:9\nX-Next-Years-Filter: bad\nSpam-Stopper-Id: 4\n"
        b"Status: RO\n"
    )

    def marked(raw):
        return marks + raw.replace(b"Subject: ", b"Subject: ***SPAM*** ")

    taught.learn_many((marked(raw), "spam") for raw in messages("spam", 50, 6000))
    assert taught.check_many(map(marked, NEW_HAM)) == taught.check_many(NEW_HAM)


def test_line_ends_make_no_difference(taught):
    raws = [*NEW_SPAM, NEW_SPAM[0] + b"some more words\n" * 1000]
    assert taught.check_many(map(cases.crlf, raws)) == taught.check_many(raws)
    assert taught.check(raws[0].replace(b"\n", b"\r")) == taught.check(raws[0])


def test_padding_does_not_push_the_words_out(taught):
    padded = [raw.replace(b"\n\n", b"\n\n." + b" \n" * 9000, 1) for raw in NEW_SPAM]
    assert junked(taught, padded) >= 90


def test_an_explanation_adds_up_and_counts_right(taught):
    whole, short = taught.explain(NEW_SPAM[0], 100_000), taught.explain(NEW_SPAM[0], 5)
    assert whole.remainder == pytest.approx(0, abs=1e-3)
    total = sum(clue.contribution for clue in short.clues) + short.remainder
    assert total == pytest.approx(taught.check(NEW_SPAM[0]).log_odds)
    clue = next(c for c in whole.clues if c.term.startswith("text: ") and c.term.count(" ") == 1)
    word = clue.term.removeprefix("text: ").encode()
    for label, counted in (("spam", clue.spam), ("ham", clue.ham)):
        texts = (raw.partition(b"Subject:")[2] for raw in synthetic.messages(label, 300))
        assert counted == sum(word in text.split() for text in texts)


def test_wrong_arguments_are_refused_in_words(taught):
    with pytest.raises(InputError, match="must be bytes"):
        taught.check("Subject: text")
    with pytest.raises(InputError, match="'spam' or 'ham'"):
        taught.learn(NEW_SPAM[0], "junk")
    with pytest.raises(InputError, match="empty"):
        taught.learn(b"", "spam")
