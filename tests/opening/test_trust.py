"""What a run leaves behind, and what it refuses to rely on."""

import gzip
import io
import json
import os
import random
import signal
import subprocess
import tarfile
import time
import zipfile

import pytest
import zstandard

from ddrshell.analysis.heap.kernels.indexing import accumulate
from ddrshell.arch.byte_order import LITTLE
from ddrshell.compiled import loading
from ddrshell.target.elf_core.core import Core
from support.altered import altered
from support.cores import core_of
from support.running import DDRSHELL, session_of, shell
from support.sample import SAMPLE, sample_session

START = 3 << 20


def start_of_sample():
    return sample_session().core.image[:START]


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_half_written_file(how, tmp_path):
    with subprocess.Popen([*DDRSHELL, SAMPLE, "-c", f"!pack {tmp_path}/case"], stdout=subprocess.DEVNULL) as run:
        while not list(tmp_path.iterdir()) and run.poll() is None:
            time.sleep(0.001)
        run.send_signal(how)
    assert (run.returncode, list(tmp_path.iterdir())) == (-how, [])


@pytest.mark.parametrize("change", [lambda core: os.truncate(core, 4096), lambda core: os.utime(core, (1, 1))])
def test_a_file_that_changes_while_it_is_open_is_not_read(change, cache, tmp_path):
    core, pipes = core_of(altered("sample", tmp_path, {})), dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([*DDRSHELL, core, "--json"], text=True, **pipes) as run:
        print("!print scenario.Stage.specimen.count", file=run.stdin, flush=True)
        assert json.loads(run.stdout.readline())["kind"] == "value"
        change(core)
        *_, line = run.communicate("!threads\n")[0].splitlines()
    assert (run.returncode, "the file changed" in json.loads(line)["message"]) == (1, True)


def test_a_file_that_is_cut_in_mid_command_ends_the_run_with_a_message(cache, tmp_path):
    core = core_of(altered("sample", tmp_path, {}))
    plugin = f"import os\ndef run(session):\n    os.truncate('{core}', 4096)\n    yield session.threads()\n"
    (tmp_path / "cut.py").write_text(plugin)
    done = shell(core, "--plugin-dir", tmp_path, "-c", "!cut")
    assert (done.returncode, "the file changed" in done.stderr) == (1, True)


def kernel_code(monkeypatch, if_compiled):
    """Return a kernel's object file. It is `if_compiled` unless the cache has one."""
    monkeypatch.setattr("ddrshell.compiled.compiling.compile_kernel", lambda *_: ("entry", if_compiled))
    return loading.machine_code(accumulate, ()).object_file


def test_a_cache_that_others_can_write_to_is_refused(cache, monkeypatch):
    cache.mkdir()
    cache.chmod(0o777)
    done = shell(sample_session().core.plain_path, "-c", "!threads")
    assert (done.returncode, "others can write to" in done.stderr) == (0, True)
    kernel_code(monkeypatch, b"code")
    assert list(cache.iterdir()) == []


def test_stored_kernels_go_with_their_processor_and_with_the_cache(cache, monkeypatch):
    assert kernel_code(monkeypatch, b"first") == kernel_code(monkeypatch, b"second") == b"first"
    with monkeypatch.context() as patch:
        patch.setattr(loading, "_host", lambda: loading.Processor("generic"))
        assert kernel_code(patch, b"third") == b"third"
    shell("-c", "!cache --clear")
    assert kernel_code(monkeypatch, b"fourth") == b"fourth"


@pytest.mark.parametrize("seed", range(4))
def test_noise_in_the_pages_of_libjvm_never_stalls_opening(seed, cache, tmp_path):
    """Its hash tables and symbols are at its start."""
    name, pick = "17-serial-ask", random.Random(seed)
    start = session_of(name).vm.libjvm.module.start
    noise = {start + 1024 + pick.randrange(20_000) & -32: pick.randbytes(32) for _ in range(100)}
    assert shell(core_of(altered(name, tmp_path, noise)), "-c", "!modules libjvm").returncode in (0, 3)


def zipped(name, content):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr(name, content)
    return out.getvalue()


def tarred(name, content):
    out, member = io.BytesIO(), tarfile.TarInfo(name)
    member.size = len(content)
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda core: zipped("inner.zip", zipped("core", core)),
        lambda core: gzip.compress(tarred("inner.zip", zipped("core", core)), 1),
        lambda core: zstandard.compress(core) + bytes(5000),
    ],
    ids=["zip in zip", "zip in tar", "zeros after zstd"],
)
def test_nested_and_padded_containers_open(wrap, cache, tmp_path):
    (tmp_path / "dump").write_bytes(wrap(start_of_sample()))
    assert Core(tmp_path / "dump").image[:] == start_of_sample()


@pytest.mark.parametrize("part", ["xaa", "xac"])
def test_a_part_of_a_split_dump_says_how_to_join_them(part, cache, tmp_path):
    subprocess.run(["split", "-n", "3", SAMPLE], cwd=tmp_path, check=True)
    done = shell(part, "-c", "help", cwd=tmp_path)
    assert (done.returncode, "cat xaa xab xac" in done.stderr) == (3, True)


def test_signals_have_linux_numbers_on_any_host(monkeypatch):
    from ddrshell.target.signals import INFO, signal_info

    monkeypatch.setattr(signal, "SIGBUS", 10)  # as on macOS
    assert (
        str(signal_info(LITTLE, LITTLE.layout(INFO).pack(7, 0, 2, 0x1230))) == "SIGBUS (BUS_ADRERR) at address 0x1230"
    )
