import gzip
import os
import subprocess
import sys
from pathlib import Path

import cases
import pytest
import synthetic
from conftest import PROGRAM
from synthetic import message, messages

SPAM, HAM = message("spam", 5000), message("ham", 5000)
COMMANDS = (
    "learn check filter sort explain forget lessons undo status rebuild verify backup restore"
)


def test_check_works_at_once_and_says_that_it_is_untrained(hamsift, home):
    done = hamsift("check", "--json", stdin=SPAM)
    assert set(done.json) >= {"source", "verdict", "probability", "log_odds"}
    assert "reference mail alone" in done.err
    assert not home.exists()


def test_learn_gives_a_receipt(hamsift, tmp_path):
    folder = synthetic.write_folder(tmp_path / "mail", messages("spam", 3))
    (folder / "cmds").write_text("mv 1 2\n")
    (tmp_path / "box.gz").write_bytes(gzip.compress(synthetic.mbox(messages("spam", 5))))

    def receipt(*arguments):
        found = hamsift("learn", *arguments, "--json").json
        return [found[name] for name in ("new", "relabelled", "known", "skipped")]

    assert receipt("spam", folder) == [3, 0, 0, 1]
    assert receipt("SPAM", tmp_path / "box.gz") == [2, 0, 3, 0]
    (tmp_path / "index").write_text("ham mail/00000.eml\nspam mail/00001.eml\n")
    assert receipt("--index", tmp_path / "index") == [0, 1, 1, 0]
    assert "16 more spam and 19 more ham" in hamsift("status").out


def test_attached_learns_the_attachment_and_not_the_wrapper(hamsift):
    report = cases.mail(
        "Fwd", cases.multipart(cases.part("see"), cases.part(SPAM, "message/rfc822"))
    )
    assert hamsift("learn", "spam", "--attached", "--json", stdin=report).json["new"] == 1
    assert hamsift("learn", "spam", "--json", stdin=SPAM).json["known"] == 1
    assert len(hamsift("lessons", "--json").lines) == 1
    assert "attached" in hamsift("learn", "spam", "--attached", stdin=HAM, status=2).err


def test_many_messages_come_out_in_order_as_from_one_process(hamsift, trained, tmp_path):
    folder = synthetic.write_folder(tmp_path / "mail", [raw for raw, _ in synthetic.lessons(800)])
    outputs = []
    for workers in (1, 3):
        (trained / "hamsift.toml").write_text(f"workers = {workers}")
        outputs.append(hamsift("check", folder, "--json").lines)
    assert outputs[0] == outputs[1]
    assert [line["source"] for line in outputs[1]] == sorted(map(str, folder.iterdir()))


def test_exit_status(hamsift, trained):
    assert "spam" in hamsift("check", stdin=SPAM).out
    assert "spam" in hamsift("check", "--exit-status", stdin=SPAM, status=1).out
    assert "ham" in hamsift("check", "--exit-status", "-", stdin=HAM).out


def test_paths_without_mail_are_errors(hamsift, tmp_path, home):
    good = synthetic.write_folder(tmp_path / "good", [SPAM])
    (tmp_path / "bare").mkdir()
    assert "No such file" in hamsift("learn", "spam", good, tmp_path / "typo", status=2).err
    assert not home.exists()
    assert "it is empty" in hamsift("check", tmp_path / "bare", status=2).err
    assert "no mail headers" in hamsift("learn", "ham", stdin=b"hello\n", status=2).err


def test_explain_adds_up(hamsift, trained):
    found = hamsift("explain", "--json", stdin=SPAM).json
    total = sum(clue["contribution"] for clue in found["clues"]) + found["remainder"]
    assert total == pytest.approx(hamsift("check", "--json", stdin=SPAM).json["log_odds"])
    assert SPAM.split()[-1].decode() in found["text"]


def test_mail_cannot_steer_the_terminal(hamsift, tmp_path):
    path = tmp_path / os.fsdecode(b"a\x1b[2J\n\xff.eml")
    path.write_bytes(
        SPAM.replace(b"Subject: ", b"Subject: =?utf-8?Q?=1B]0;x=07=E2=80=AE?= \x1b\x9b")
    )
    hamsift("learn", "spam", path)
    for arguments in (["check", path], ["explain", path, "--top", "999"], ["lessons"]):
        assert hamsift(*arguments).out.replace("\n", "").isprintable()


def test_lessons_forget_and_undo(hamsift, trained):
    hamsift("learn", "ham", "--by", "helpdesk", stdin=SPAM)
    [lesson] = hamsift("lessons", "--by", "helpdesk", "--since", "1h", "--json").lines
    assert (lesson["label"], lesson["how"], lesson["state"]) == ("ham", "learn", "current")
    assert lesson["subject"].encode() in SPAM
    assert hamsift("forget", "--json", stdin=SPAM).json["forgotten"] == 1
    assert hamsift("check", "--json", stdin=SPAM).json["verdict"] == "spam"
    assert "Undid 1 lesson" in hamsift("undo").out
    assert hamsift("check", "--json", stdin=SPAM).json["verdict"] == "ham"
    hamsift("undo", lesson["id"])
    assert "nothing to undo" in hamsift("undo", "--by", "helpdesk", status=2).err
    assert "not a time" in hamsift("undo", "--since", "01/02/2027", status=2).err
    assert hamsift("rebuild", "--json").json == {"spam": 300, "ham": 300}


def test_backup_and_restore(hamsift, trained, tmp_path):
    backup = tmp_path / "what?.backup"
    before = hamsift("check", "--json", stdin=SPAM).json
    hamsift("backup", backup)
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "exists already" in hamsift("backup", backup, status=2).err
    hamsift("--home", tmp_path / "other", "restore", backup)
    assert hamsift("check", "--json", "--home", tmp_path / "other", stdin=SPAM).json == before

    hamsift("learn", "ham", stdin=SPAM)
    previous = hamsift("restore", backup, "--json").json["previous"]
    assert hamsift("check", "--json", stdin=SPAM).json == before
    assert hamsift("restore", previous, "--json").json["ham"] == 301

    (trained / "ledger.sqlite").write_bytes(b"ruined" * 1000)
    assert "damaged" in hamsift("check", stdin=SPAM, status=2).err
    hamsift("restore", backup)
    (tmp_path / "notes").write_text("no backup" * 100)
    assert "nothing was changed" in hamsift("restore", tmp_path / "notes", status=2).err
    assert hamsift("check", "--json", stdin=SPAM).json == before


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("stater = false", "the nearest is 'starter'"),
        ('starter = "no"', "true or false"),
        ("spam_cut = 99.0", "a probability"),
        ("junk_one_in = 0.001", "a whole number"),
        ("junk_one_in = 500\nspam_cut = 0.9", "keep only one"),
        ("starter: false", "line 1"),
    ],
)
def test_bad_settings_are_named(hamsift, home, text, complaint):
    home.mkdir()
    (home / "hamsift.toml").write_text(text)
    assert complaint in hamsift("status", status=2).err


def test_settings_take_effect(hamsift, trained):
    (trained / "hamsift.toml").write_text("\ufeffstarter = false\r\nspam_cut = 0.999999999\r\n")
    assert hamsift("check", "--json", stdin=SPAM).json["verdict"] == "unsure"
    assert hamsift("status", "--json").json["starter_share"] == 0


@pytest.mark.parametrize("command", [*COMMANDS.split(), "evaluate"])
def test_help_has_an_example(hamsift, command):
    assert f"hamsift {command}" in hamsift(command, "--help").out.partition("Example")[2]


def test_judging_imports_nothing_heavy(trained):
    code = (
        "import sys, hamsift; hamsift.Filter().check(b'To: a');"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"sklearn", "scipy", "matplotlib", "jinja2", "click", "zstandard"} & set(loaded)


def test_the_tour_files_the_spam_away():
    path = f"{Path(PROGRAM).parent}:{os.environ['PATH']}"
    tour = Path(__file__).parent.parent / "examples" / "tour.sh"
    shown = subprocess.check_output(["sh", tour], env=os.environ | {"PATH": path}, text=True)
    assert (
        "Inbox: bench.eml parking.eml shelves.eml\nJunk:  cruise.eml payment.eml pills.eml" in shown
    )
