"""Copies of real cores with some bytes changed."""

import subprocess

from support.running import session_of


def altered(name, folder, changes):
    """A folder that `records` takes in place of a name. `changes` maps addresses to bytes."""
    session = session_of(name)
    subprocess.run(["cp", "--sparse=always", session.core.plain_path, folder / "core"], check=True)
    with (folder / "core").open("r+b") as core:
        for address, data in changes.items():
            (piece,) = session.memory.pieces(address, len(data))
            core.seek(piece.offset)
            core.write(data)
    return folder
