"""A frame that cannot be walked is reported, and costs no other thread its stack."""

import json
import subprocess

import pytest

from support.cores import core_of
from support.running import records, session_of, shell

NAME = "25-g1-ask"


def scribbled(folder, address, data):
    copy = folder / "core"
    subprocess.run(["cp", "--sparse=always", core_of(NAME), copy], check=True)
    extent = session_of(NAME).vm.memory.extent_at(address)
    with copy.open("r+b") as file:
        file.seek(extent.offset + address - extent.start)
        file.write(data)
    return copy


def stacks(found):
    frames = {}
    for record in found:
        if record["kind"] == "frame":
            frames.setdefault(record["thread"], []).append((record["method"], record["line"]))
    return frames


@pytest.mark.parametrize("damage", ["junk", "zeros", "loop"])
def test_a_scribbled_frame_is_reported_and_the_other_threads_print(tmp_path, damage):
    vm = session_of(NAME).vm
    victim = next(thread for thread in vm.threads.platform() if thread.name == "Finalizer")
    fp = vm.threads.frames(victim)[2].activation.cursor.fp
    linkage = {"junk": b"\xa5" * 16, "zeros": bytes(16), "loop": fp.to_bytes(8, "little")}[damage]
    copy = scribbled(tmp_path, fp, linkage)
    done = shell(copy, "--json", "-c", "!stack --all")
    copy.unlink()
    found = [json.loads(line) for line in done.stdout.splitlines()]
    (problem,) = (record for record in found if record["kind"] == "problem")
    assert done.returncode == 4
    assert "the stack of Finalizer" in problem["message"]
    whole = stacks(records(NAME, "!stack --all"))
    assert stacks(found) == whole | {"Finalizer": whole["Finalizer"][:3]}
