import re
import unicodedata

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hamsift.text.fold import fold
from hamsift.text.words import find_words


def spelled(texts):
    words = find_words(texts)
    return words.spellings(np.arange(len(words.hashes))), words.counts.tolist()


@given(st.lists(st.text("abZ09$_ .,\n\0é’\u00a0я会ー€"), min_size=1))
def test_words_are_those_that_a_regular_expression_finds(texts):
    expected = [re.findall("[会ー€]|[abz09$_éя]+", text.lower()) for text in texts]
    assert spelled(texts) == ([w for words in expected for w in words], list(map(len, expected)))


@given(st.lists(st.text("abc", min_size=1, max_size=32), min_size=1))
def test_a_hash_depends_on_the_word_alone(words):
    hashes = find_words([" ".join(words)]).hashes.tolist()
    assert hashes == [int(find_words([word]).hashes[0]) for word in words]
    assert len(set(hashes)) == len(set(words))


@given(st.text("aE \u0301\u0308ﬁ²Ａ한\u1112\u1161ｶﾞ…"))
def test_folding_is_lower_case_nfkc(text):
    expected = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).lower())
    assert fold(text).text == expected


def test_disguises_are_undone_and_named():
    assert fold("𝐅ʀᴇᴇ") == ("free", ("styled letters",))
    assert fold("РayРal") == ("paypal", ("look-alike letters",))
    assert fold("fr\u200b\u200bee") == ("free", ("invisible characters in words",))


def test_honest_text_is_no_disguise():
    assert fold("Сообщение от IT-отдела, 5 μm") == ("сообщение от it-отдела, 5 μm", ())
    assert fold("\ufeffHello 👨\u200d👩 \u200c there").disguises == ()
