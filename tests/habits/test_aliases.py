"""What jdmpview's users type, and the flags of their scripts."""

import json
import re
import runpy
from pathlib import Path

import pytest

from ddrshell.shell.help import GROUPS
from ddrshell.shell.jdmpview.aliases import ALIASES
from ddrshell.shell.registry import Registry
from support.cores import OPENJ9, openj9
from support.openj9_model import class_counts, jdmpview
from support.running import session_of, shell
from support.sample import SAMPLE, SPECIMEN, ask, field_of, refusal

J9 = "j9-17-gencon"
# A command of jdmpview's, and ours that must give the same. {thread} and the others are addresses.
SAME = {
    "!J9Object {object}": "!elementinfo {object}",
    "!j9indexableobject {array} 1 3": "!elementinfo {array} --range 1..2",
    "!fj9object {object}": "!elementinfo scenario.Stage.specimen",
    "x/j {object}": "!elementinfo {object}",
    "x/j scenario/Specimen": "!elementinfo scenario.Stage.specimen",
    "!hashcode {object}": "!elementinfo {object}",
    "!findinstances scenario/Specimen": "!instances scenario.Specimen",
    "!strongrootpathfind {object}": "!rootpath {object}",
    "!classforname scenario/Locks": "!classes scenario.Locks --exact",
    "!methodforname scenario/Locks.hot*": "!methods scenario.Locks.hot*",
    "!allclasses ram": "!classes",
    "!j9classshape scenario/Specimen": "!classinfo scenario.Specimen",
    "!j9statics scenario/Stage": "!elementinfo scenario.Stage",
    "!dumpallclassloaders": "!classloaders",
    "info class scenario/Specimen": "!classinfo scenario.Specimen",
    "info class -sort:count": "!histogram --all | sort count",
    "info thread": "!threads",
    "INFO Thread {thread}": "!stack holder",
    "info thread *": "!threads | !stack",
    "!threads stack": "!threads | !stack",
    "!threads stackslots | head 3": "!threads | !stackslots | head 3",
    "!threads monitors": "!threadmonitors",
    "!vthreads": "!threads --virtual",
    "info lock": "!monitors",
    "!monitors system all": "!monitors --all",
    "!monitors deadlock": "deadlock",
    "!monitors j9vmthread {thread}": "!threadmonitors holder",
    "info heap": "!heap",
    "info heap *": "!heap --regions",
    "!dumpallregions": "!heap --regions",
    "!gccheck all:all:quiet": "!heapcheck",
    "!gpinfo": "!analyze",
    "info proc": "!coreinfo",
    "info memory": "!nativememinfo",
    "info mmap": "!mappings",
    "info mod": "!modules",
    "!nativestacks": "!nativestack --all",
    "whatis {bare}": "!whatis {thread}",
    "!j9help": "help",
    "!threads | grep- ring": "!threads | grep -v ring",
}


@pytest.mark.parametrize("name", [*OPENJ9, "25-scenario"])
def test_every_recorded_command_runs_as_typed(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # One of them writes a file.
    text = (openj9(name) / "jdmpview.txt").read_text().replace("/opt/j9/jdk25/lib", str(openj9(name).parent))
    lines = re.findall(r"^> (.+)$", text, re.MULTILINE)
    assert {"!threads", "info class"} & set(lines)
    for line in lines:
        answer = ask(line, session=session_of(f"j9-{name}"))
        assert answer.status == 0 and answer.out, (line, answer.err)


@pytest.mark.parametrize("theirs", SAME)
def test_an_alias_answers_as_our_command_does(theirs):
    session, thread = session_of(J9), jdmpview("17-gencon", "!j9vmthread").split()[1]
    addresses = {"thread": thread, "bare": f"{int(thread, 16):x}"}
    for key, path in {"object": SPECIMEN, "array": f"{SPECIMEN}.list.elementData"}.items():
        addresses[key] = hex(session.evaluate(path).as_address())
    answer, expected = (ask(line.format(**addresses), session=session) for line in (theirs, SAME[theirs]))
    assert answer.status == 0 and answer.out, answer.err
    assert answer == expected


def test_the_answers_are_jdmpviews():
    session = session_of(J9)
    counts = ask("info class scenario/Order*", session=session, as_json=True).records[0]
    assert ("scenario/Order", counts["count"], counts["bytes"]) in class_counts("17-gencon")
    (vm,) = re.findall(r"!j9javavm (\w+)", jdmpview("17-gencon", "!j9vmthread"))
    assert field_of("!findvm", "address", session=session)[0] == hex(int(vm, 16))
    frames = re.findall(r"!j9method (\w+) +(\S+)", jdmpview("17-gencon", "!stack"))
    assert frames
    for address, method in frames:
        assert field_of(f"!methodforname {method}", "address", session=session) == [hex(int(address, 16))]
    assert field_of("!classforname java/lang/String", "class", session=session) == ["java.lang.String"]


def test_aliases_take_piped_addresses():
    assert ask("!instances scenario.Specimen | !j9object") == ask(f"!elementinfo {SPECIMEN}")


def test_a_plugin_wins_over_an_alias(tmp_path):
    (tmp_path / "gccheck.py").write_text("from ddrshell.api import note\ndef run(session):\n    yield note('mine')")
    assert ask("!gccheck", plugins=(tmp_path,)).out == "mine\n"


def test_the_table_makes_the_help_and_the_manual():
    script = runpy.run_path(str(Path(__file__).with_name("peers_table.py")))
    page = script["PAGE"].read_text()
    assert page == script["updated"](page), "run tests/habits/peers_table.py"
    listing = ask("help jdmpview").out
    for alias in ALIASES:
        assert alias.spellings in listing
        for name in alias.names:
            assert ask(f"help {name}").status == ask(f"{name} --help").status == 0, name
    assert ask("help !javathread") == ask("help !struct")


def test_help_is_grouped_by_job():
    assert set(" ".join(GROUPS.values()).split()) <= Registry().words()
    listed = {found["name"]: found["group"] for found in ask("help", as_json=True).records}
    assert sorted(listed) == sorted(Registry().names())
    assert listed["!stack"] == "Threads and locks"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("info", "the topics are class, thread"),
        ("info thred", "did you mean thread"),
        ("!vthread", "did you mean !vthreads"),
        ("!monitors objects sleepy", "Usage: !monitors objects"),
        ("!findall 12", "needs one of u8"),
        ("!j9object", "needs EXPRESSION"),
    ],
)
def test_a_slip_gets_one_line(line, words):
    assert words in refusal(line)


@pytest.mark.parametrize("flag", ["-core", "-zip"])
def test_trailing_words_run_after_the_command_file(flag, tmp_path):
    (tmp_path / "script").write_text("// first\n!print 1\n")
    done = shell(flag, SAMPLE, "!print", "2", "-notemp", "ALL", "3", "-cmdfile", tmp_path / "script")
    assert (done.returncode, done.stdout) == (0, "> !print 1\n1 (0x1)\n\n> !print 2 * 3\n6 (0x6)\n")


def test_options_of_a_trailing_command_follow_two_dashes():
    done = shell(SAMPLE, "--json", "--", "!threads", "ring", "--state", "blocked", "| count")
    assert json.loads(done.stdout)["count"] == 3


def test_the_outfile_is_a_copy_that_is_not_replaced_unasked(tmp_path):
    log = tmp_path / "new" / "log"
    done = shell("-outfile", log, "-c", "!print 1", "-c", "!print 1/0")
    assert (done.returncode, done.stdout, log.read_text()) == (1, "1 (0x1)\n", done.stdout + done.stderr)
    before = log.read_text()
    refused = shell("-outfile", log, "-c", "!print 2")
    assert (refused.returncode, refused.stdout, log.read_text()) == (2, "", before)
    assert shell("-outfile", log, "-overwrite", "-core", tmp_path / "absent", "!print", "2").returncode == 3
    shell("-outfile", log, "-append", "-c", "!print 2")
    assert log.read_text() == before + "2 (0x2)\n"
    done = shell("-outfile", log, "-overwrite", "--json", "-c", "!print 3", "-c", "!print 1/0")
    assert log.read_text() == done.stdout


def test_the_outfile_is_never_the_dump(tmp_path):
    (tmp_path / "core.zst").write_bytes(SAMPLE.read_bytes())
    (tmp_path / "link").symlink_to(tmp_path / "core.zst")
    done = shell("-core", tmp_path / "core.zst", "-outfile", tmp_path / "link", "-overwrite", "!threads")
    assert (done.returncode, (tmp_path / "link").read_bytes()) == (2, SAMPLE.read_bytes())
    assert "it is the open dump" in done.stderr


def test_an_outfile_that_fills_up_fails_the_run():
    done = shell("-outfile", "/dev/full", "-c", "!print 1")
    assert done.returncode == 1 and "No space left" in done.stderr


@pytest.mark.parametrize(
    "arguments",
    ["-core a -zip b", "-outfile a -append -overwrite", "-append", "-core", "a !threads -x", "-charset EBCDIC"],
)
def test_wrong_usage(arguments, tmp_path):
    done = shell(*arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
