"""A command of jdmpview or jhsdb that ddrshell lacks answers with the nearest that it has."""

import re

from ddrshell.shell.jdmpview.aliases import find_alias
from ddrshell.shell.jdmpview.lacking import PEERS, find_lack
from ddrshell.shell.registry import Registry
from support.cores import OPENJ9_FOLDER, full_tier, missing
from support.running import session_of
from support.sample import ask, refusal

LACKS = [lack for lacks in PEERS.values() for lack in lacks]


def test_each_names_the_nearest_in_its_error_and_in_its_help():
    for lack in LACKS:
        for name in lack.names:
            name = name.replace("!N", "!12")
            assert f"the nearest is '{lack.nearest}'" in refusal(f"{name} 1"), name
            assert ask(f"help {name}").status == 0, name


def test_what_is_recommended_exists():
    registry, types = Registry(), [session_of(name).vm.shapes for name in ("sample", "j9-8-gencon")]
    for lack in LACKS:
        first, *words = lack.nearest.split()
        command = registry.find(first)
        assert command or any(each.find(first[1:]) for each in types), lack
        assert all(command.option(word) for word in words if word.startswith("--")), lack
        for name in re.findall(r"!([a-z]\w+)", lack.remark):
            assert name in registry.words() or any(each.find(name) for each in types), lack


def test_a_plugin_and_a_c_type_win(tmp_path):
    for name in ("markmap", "show"):
        (tmp_path / f"{name}.py").write_text(
            "from ddrshell.api import note\ndef run(_, word=''):\n    yield note('mine')"
        )
    assert ask("!markmap", "show logging", plugins=(tmp_path,)).out == "mine\n" * 2
    assert ask("!universe").status == 0
    assert "the nearest is '!monitors'" in refusal("!monitors objects owned")


def test_every_command_of_the_peers_is_answered():
    full_tier()
    if not (page := OPENJ9_FOLDER.with_name("peer-commands.md")).exists():
        missing(f"no list of the peers' commands at {page}")
    text, commands = page.read_text(), Registry().words()
    lists = re.findall(
        r"^- [A-Z][\w ]+: (`.*(?:\n  .*)*)", re.sub(r"(?s)## jdmpview command line.*## jhsdb", "", text), re.M
    )
    spans = [span for each in lists for span in re.findall(r"`([^`]+)`", each)]
    typed = [span for span in spans if span.startswith(("set ", "show "))]
    typed += [word for span in spans if span not in typed for word in re.split(r"[\s|]+", span) if word != "<typename>"]
    typed = [each for word in typed for each in {word.replace("[all]", ""), word.replace("[all]", "all")} - {"addr"}]
    typed += [f"info {topic}" for topic in re.split(r"[ |]", re.search(r"`info`: `(.*)`", text)[1])]
    assert len(typed) > 200

    def is_known(words):
        return (
            find_alias(words, commands)
            or find_lack(words, commands)
            or (words[0].lower() in commands and not words[1:])
        )

    assert [line for line in typed if not is_known(line.split())] == []
