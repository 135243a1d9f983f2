from concurrent.futures import ThreadPoolExecutor

import pytest
import synthetic
from synthetic import messages

SPAM, HAM = messages("spam", 3, 5000), messages("ham", 2, 5000)


@pytest.fixture
def inbox(trained, tmp_path):
    return synthetic.write_maildir(tmp_path / "Maildir", SPAM + HAM)


def held(folder):
    return sorted(file.read_bytes() for name in ("cur", "new") for file in folder.glob(f"{name}/*"))


def test_spam_is_moved_unchanged(hamsift, inbox):
    planned = hamsift("sort", inbox, "--dry-run", "--json").lines
    assert [line["action"] for line in planned] == ["would move"] * 3 + ["kept"] * 2
    assert not (inbox / ".Junk").exists()
    assert "Moved 3 messages" in hamsift("sort", inbox).out
    assert (held(inbox), held(inbox / ".Junk")) == (sorted(HAM), sorted(SPAM))


def test_what_a_person_moved_back_stays_even_under_another_name(hamsift, inbox):
    hamsift("sort", inbox)
    next(inbox.glob(".Junk/new/*")).rename(inbox / "cur" / "99.other:2,S")
    assert "kept (moved back)" in hamsift("sort", inbox).out
    assert len(held(inbox)) == 3


def test_flagged_mail_stays(hamsift, inbox):
    (inbox / "new" / "00000.M1P1.host").rename(inbox / "cur" / "00000.M1P1.host:2,FS")
    hamsift("sort", inbox)
    assert SPAM[0] in held(inbox)


def test_the_existing_junk_folder_is_used_and_nothing_in_it_is_overwritten(hamsift, inbox):
    synthetic.write_maildir(inbox / ".Spam", [b"Subject: was here\n"])
    hamsift("sort", inbox)
    assert held(inbox / ".Spam") == sorted([*SPAM, b"Subject: was here\n"])


def test_an_empty_maildir_is_fine_and_other_folders_are_refused(hamsift, inbox, tmp_path):
    assert "Moved 0" in hamsift("sort", synthetic.write_maildir(tmp_path / "empty", [])).out
    assert "not a Maildir" in hamsift("sort", tmp_path, status=2).err
    assert "not a folder name" in hamsift("sort", inbox, "--junk", "../x", status=2).err
    hamsift("sort", inbox)
    assert "inside a Maildir" in hamsift("sort", inbox / ".Junk", status=2).err


def test_sorts_at_once_and_a_restore_keep_the_record_of_moves(hamsift, trained, tmp_path):
    inbox = synthetic.write_maildir(tmp_path / "Maildir", messages("spam", 300, 5000))
    hamsift("backup", tmp_path / "backup")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: hamsift("sort", inbox), range(2)))
    moved = list(inbox.glob(".Junk/new/*"))
    for path in moved:
        path.rename(inbox / "new" / path.name)
    hamsift("restore", tmp_path / "backup")
    hamsift("sort", inbox)
    assert (len(moved) > 280, held(inbox / ".Junk")) == (True, [])


def test_a_junk_folder_beside_the_inbox_is_used(hamsift, trained, tmp_path):
    inbox, junk = (synthetic.write_maildir(tmp_path / "Mail" / n, []) for n in ("INBOX", "Junk"))
    (inbox / "cur" / "1.host,U=7:2,S").write_bytes(SPAM[0])
    hamsift("sort", inbox)
    assert (junk / "cur" / "1.host:2,S").read_bytes() == SPAM[0]
