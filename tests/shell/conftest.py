import textwrap

import pytest


@pytest.fixture
def plugin(tmp_path):
    """Writes a command whose `run` has this body, and gives its folder."""

    def write(name, body, parameters="", folder=tmp_path / "plugins"):
        folder.mkdir(parents=True, exist_ok=True)
        header = f'from ddrshell.api import *\n\ndef run(session, {parameters}):\n    """The {name} command."""\n'
        (folder / f"{name}.py").write_text(header + textwrap.indent(textwrap.dedent(body), "    ") + "\n")
        return folder

    return write
