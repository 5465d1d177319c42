"""Holds the shell's answers against what the scenario wrote down about itself."""

import runpy
from subprocess import CompletedProcess

from ddrshell.api.session import Session
from support.cores import SCENARIO, sources_beside
from support.sample import ask

CHECK = runpy.run_path(str(SCENARIO / "check"))
TOPICS = {topic.__name__: topic for topic in CHECK["TOPICS"]}


class Dump(CHECK["Dump"]):
    """Answers all questions from one session, where the script would start a process for each."""

    def __init__(self, folder):
        super().__init__(folder)
        self._session = Session(self.core, sources_beside(self.core))

    def run(self, commands):
        return CompletedProcess(commands, *ask(*commands, session=self._session, as_json=True))


def check_scenario(folder, topics):
    """Runs topics of the scenario's own `check`. Every one must apply to the core, and pass."""
    dump = Dump(folder)
    assert [topic for topic in topics if TOPICS[topic](dump) is False] == []
