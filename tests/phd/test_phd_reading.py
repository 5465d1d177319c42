"""Written PHD files: each dialect, what is inferred, what is refused, and damage."""

import itertools

import pytest

from ddrshell.analysis.heap import stages
from ddrshell.api import Strength
from ddrshell.api.session import Session
from ddrshell.plumbing.errors import CannotOpen
from support.phd_files import MAGIC, PRIMITIVES, Dialect, Heap
from support.sample import ask

OBJECT = "java.lang.Object"
DIALECTS = [
    Dialect(6, 8),
    Dialect(6, 8, base=0x7F12_3456_0000),
    Dialect(6, 4, base=0xF000_0000),
    Dialect(5, 8),
    Dialect(5, 4, all_hashed=True),
    Dialect(4, 8, all_hashed=True),
    Dialect(4, 4, all_hashed=True),
    Dialect(5, 4, is_j9=False, all_hashed=True),
    Dialect(4, 8, is_j9=False),
]


@pytest.fixture
def opened(tmp_path):
    numbers = itertools.count()

    def open_it(heap):
        path = tmp_path / f"{next(numbers)}.phd"
        path.write_bytes(heap if isinstance(heap, bytes) else heap.encoded())
        return Session(path)

    return open_it


def leak(heap, count=50):
    """A list of buffers, and the bytes that it retains."""
    buffers = [heap.array("long", 1000) for _ in range(count)]
    table = heap.array(OBJECT, count + 5, buffers)
    holder = heap.new("shop.List", table)
    return holder, sum(each.size for each in [*buffers, table, holder])


def retained(session, item):
    return session.heap.retained(session.object_at(item.address)).bytes


def strength(session, item):
    return session.heap.strength(session.object_at(item.address))


def records(session, line, kind, status=0):
    found = ask(line, session=session, as_json=True)
    assert found.status == status, found.out
    return [record for record in found.records if record["kind"] == kind]


@pytest.mark.parametrize("dialect", DIALECTS, ids=str)
def test_every_kind_of_record_is_read(dialect, opened):
    heap, hash_code = Heap(dialect), 0x1234
    for length, name in itertools.product((0, 1, 3, 200, 70_000), PRIMITIVES):
        heap.array(name, length, hash_code=hash_code * (length in (3, 200)))
    for number in range(60):
        heap.new(f"shop.Kind{number // 2 % 7}", *heap.objects[-number % 11 :: -7][: number % 10])
        heap.array(OBJECT, number + 2, heap.objects[number : number + 2])
    hashed = heap.new("shop.Hashed", heap.objects[0], hash_code=hash_code)
    session, names = opened(heap), {item: name for name, item in heap.classes.items()}
    for item in heap.objects:
        found, name = session.object_at(item.address), names.get(item.kind, item.kind)
        assert (found.class_name, found.shallow_size) == (name + "[]" * (item.length is not None), item.size)
        assert item.length is None or found.array_length == item.length
        targets = [each.target.address for each in session.heap.referents(found)]
        assert targets == [each.address for each in item.references]
    if dialect.is_j9:
        assert session.object_at(hashed.address).identity_hash == (0x12341234 if dialect.all_hashed else hash_code)


def test_garbage_takes_no_share_of_what_a_class_keeps(opened):
    heap = Heap()
    holder, size = leak(heap)
    heap.define("shop.Cache", references=[holder])
    heap.new("shop.Iterator", holder.references[0], heap.objects[0])
    session = opened(heap)
    assert retained(session, holder) == size
    assert records(session, "!leaks", "leak")[0]["owner"] == "shop.Cache"


def test_an_outgrown_array_takes_no_share_of_what_a_local_keeps(opened):
    heap = Heap()
    outgrown = heap.array(OBJECT, 40)
    holder, size = leak(heap)
    outgrown.references = holder.references[0].references[:40]
    session = opened(heap)
    assert (retained(session, holder), retained(session, outgrown)) == (size, outgrown.size)
    assert records(session, f"!rootpath {holder}", "path_step")[0]["root"] == "inferred"


def test_a_cycle_that_nothing_refers_to_is_a_leak_of_its_first_object(opened):
    heap = Heap()
    inner, owner = heap.new("shop.Part"), heap.new("shop.Owner")
    holder, size = leak(heap)
    inner.references = [heap.new("shop.Part", inner)]
    owner.references, holder.references = [holder, inner], [*holder.references, owner]
    (found,) = records(opened(heap), "!leaks", "leak")
    assert (found["address"], found["retained"]) == (str(owner), size + 3 * owner.size)


def test_a_running_thread_is_a_root_and_one_that_has_ended_is_not(opened):
    heap = Heap()
    group, (holder, size) = heap.new("java.lang.ThreadGroup"), leak(heap)
    running, ended = heap.new("java.lang.Thread", group, holder), heap.new("java.lang.Thread")
    heap.define("shop.Pool", references=[heap.array(OBJECT, 2, [running, ended]), group])
    session = opened(heap)
    assert records(session, "!leaks", "leak")[0]["retained"] == size + running.size
    assert len(records(session, f"!rootpath {ended}", "path_step")) == 3


def test_only_what_can_be_a_referent_is_weak(opened):
    heap = Heap()
    queue, key, value, soft, stale, queued = heap.new("java.lang.ref.ReferenceQueue"), *map(heap.new, "ABCDE")
    local, held = heap.new("java.lang.ThreadLocal"), heap.new("F")
    holders = [
        heap.new("java.util.WeakHashMap$Entry", key, queue, value),
        heap.new("java.util.WeakHashMap$Entry", queued),
        heap.new("java.lang.ref.SoftReference", soft),
        heap.new("java.lang.ref.WeakReference", queue),
        heap.new("java.lang.ThreadLocal$ThreadLocalMap$Entry", stale),
        heap.new("java.lang.ThreadLocal$ThreadLocalMap$Entry", local, held),
    ]
    heap.define("shop.Cache", references=holders)
    session = opened(heap)
    weak = {row["row"]["target"] for row in records(session, "!sql SELECT target FROM refs WHERE weak", "sql_row")}
    assert weak == {str(key), str(soft), str(local)}
    assert {strength(session, each) for each in (value, stale, queued, held)} == {Strength.STRONG}
    assert (strength(session, soft), strength(session, key)) == (Strength.SOFT, Strength.CONSERVATIVE)


@pytest.mark.parametrize("is_pinned", [True, False])
def test_an_instance_keeps_its_loader_and_loaders_that_nothing_keeps_are_no_finding(is_pinned, opened):
    heap, pins, sizes = Heap(), [], {}
    heap.define("shop.Loader", "java.lang.ClassLoader")
    for number in range(6):
        (holder, size), loader = leak(heap, 3), heap.new("shop.Loader")
        heap.define("app.Data", references=[loader, holder])
        heap.define("app.Listener", references=[loader])
        pins.append(heap.new("app.Listener"))
        sizes[loader] = size + loader.size
        heap.classes |= {f"{name}#{number}": heap.classes.pop(name) for name in ("app.Data", "app.Listener")}
    if is_pinned:
        heap.define("shop.Registry", references=pins)
    data = heap.encoded()
    for number in range(6):
        data = data.replace(f"#{number}".encode(), b"__")
    session = opened(data)
    assert all(retained(session, loader) >= size for loader, size in sizes.items())
    causes = [record["cause"] for record in records(session, "!analyze --heap", "finding")]
    assert causes == ["loader_leak"] * is_pinned


def test_a_cached_graph_gives_the_same_answers(opened, monkeypatch):
    monkeypatch.setattr(stages, "MIN_CACHED_OBJECTS", 0)
    heap = Heap()
    leak(heap)
    first = opened(heap)
    expected, again = ask("!leaks", session=first), Session(first.path)
    monkeypatch.setattr("ddrshell.analysis.heap.listed.listed_graph", None)
    assert expected.status == 0 and ask("!leaks", session=again) == expected


@pytest.mark.parametrize(
    "line",
    [
        "!print {holder}.size",
        "!print {table}",
        "!elementinfo {table} --range 0..1",
        "!instances shop.List --where size>1",
        "!strings",
        "!sql FROM collections",
        '!sql SELECT items FROM "shop.List"',
        "!heapdump {folder}/heap.hprof",
        "!threads",
    ],
)
def test_what_it_lacks_is_refused_with_the_kind_of_dump_that_has_it(line, opened, tmp_path):
    heap = Heap()
    holder, _ = leak(heap)
    found = ask(line.format(holder=holder, table=holder.references[0], folder=tmp_path), session=opened(heap))
    assert found.status == 1 and "a PHD file has no record of" in found.err and "a core has" in found.err


def test_an_object_shows_what_it_refers_to_and_no_field(opened):
    heap = Heap()
    holder, size = leak(heap)
    session, table = opened(heap), holder.references[0]
    (shown,) = records(session, f"!elementinfo --reach {holder}", "element")
    assert (shown["fields"], shown["retained"], shown["referencing_threads"]) == ([], size, None)
    assert shown["references"] == [{"address": str(table), "strength": "strong"}]
    assert {"fields", "monitor", "threads"} <= set(shown["unrecorded"])
    assert records(session, f"!elementinfo {table}+24", "element")[0]["length"] == 55
    assert len(records(session, "!instances long[] --where length==1000", "object")) == 50
    assert records(session, "!classinfo shop.List", "class_info")[0]["instance_size"] == holder.size


def test_a_file_that_is_cut_off_before_its_classes_has_its_objects(opened):
    heap = Heap()
    holder, size = leak(heap)
    heap.array("byte", 1)
    session = opened(heap.header() + b"".join(heap.records()[: len(heap.objects)]) + b"\6")
    session.problems.drain()
    (found,) = records(session, "!leaks", "leak", status=4)
    assert (found["class"], found["retained"]) == (f"<class {holder.kind}>", size)
    assert "cut off" in records(session, "!histogram", "problem", status=4)[0]["message"]


@pytest.mark.parametrize(("harm", "buffers", "said"), [(b"\0", 10, "skipped"), (None, 49, "wrong addresses")])
def test_classes_keep_their_names_after_a_damaged_record(harm, buffers, said, opened):
    heap = Heap()
    heap.new("shop.First")
    leak(heap)
    parts = heap.records()
    parts[11] = harm or b""
    session = opened(heap.header() + b"".join(parts) + b"\3")
    counts = {row["class"]: row["count"] for row in records(session, "!histogram --all", "class_count", status=4)}
    assert (counts["shop.First"], counts["long[]"]) == (1, buffers)
    assert said in records(session, "!histogram", "problem", status=4)[0]["message"]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (MAGIC + b"\0\0\0\6", "cut off in its header"),
        (MAGIC + b"\0\0\0\7\0\0\0\5\1", "version 7"),
        (MAGIC + b"\0\0\0\6\0\0\0\5\1\x09", "header is damaged"),
        (Heap().header() + b"\3", "no class or object"),
    ],
)
def test_a_file_with_nothing_to_read_is_refused(data, reason, opened):
    with pytest.raises(CannotOpen, match=reason):
        opened(data)
