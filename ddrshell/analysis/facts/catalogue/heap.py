"""Facts on what the live objects are, and what keeps them. Most take a walk of the heap."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ddrshell.analysis.facts.bounds import Bound
from ddrshell.analysis.facts.buildups import Buildup, buildup_of
from ddrshell.analysis.facts.catalogue.base import fact, fact_about, sample_size
from ddrshell.analysis.facts.catalogue.process import ProcessFacts
from ddrshell.analysis.facts.catalogue.threads import (
    ThreadFacts,
)
from ddrshell.analysis.facts.consumers import Consumption, consumption
from ddrshell.analysis.facts.data import Data, sentence
from ddrshell.analysis.facts.feeding import Feed, feed_of
from ddrshell.analysis.facts.holders import HUBS, Holder, KeptBy, holder_of, kept_by, main_classes
from ddrshell.analysis.facts.loaders import LoaderGroup, classes_by_loader, loader_groups
from ddrshell.analysis.facts.thread_keepers import Keeping, crowds_of, keeping_of
from ddrshell.analysis.facts.threads import ThreadFamily
from ddrshell.analysis.heap.object_sets import ObjectSet
from ddrshell.analysis.heap.queries import MergedPath
from ddrshell.analysis.heap.strength import Strength
from ddrshell.analysis.heap.totals import Group, Total
from ddrshell.javalib.collections.sampling import sampled
from ddrshell.javalib.direct_buffers import OWNING, THREAD_CACHE, cached_bytes
from ddrshell.javalib.executors import Executor
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service
from ddrshell.model.threads import JavaThread

NOTABLE_SHARE = 0.1  # of the live objects, that a holder keeps to be listed
DOMINANT_SHARE = 0.25  # of the live objects, that it keeps to be an accumulation
SAMPLE_SIZE = 2000  # buffers or finalizable objects that are looked at
MAX_SAMPLED_FROM = 100_000  # finalizable objects
COPYING_DEPTH = 8  # innermost frames, among which are those that enlarge a buffer or a list
ENLARGES = re.compile(r"grow|ensureCapacity|expandCapacity|resize")
FOLLOWED_PATHS = 4  # to buffers or class loaders


class Accumulation(NamedTuple):
    holder: Holder
    contents: Mapping[Group, Total]
    consumption: Consumption | None = None  # if it is a queue
    buildup: Buildup | None = None
    feed: Feed = Feed()
    is_being_enlarged: bool = False  # The heap ran out as its one array was copied to a larger one.

    @property
    def bound(self) -> Bound | None:
        return self.buildup.bound if self.buildup else None

    @property
    def container(self) -> Data:
        return self.buildup.container if self.buildup else self.holder.container

    @property
    def classes(self) -> list[str]:
        """Return the class that accumulates, then the others that it is made of, and those that own it."""
        buildup, names = self.buildup, main_classes(self.contents)
        if buildup:
            field = [buildup.field.rpartition(".")[0]] if buildup.field else []
            owners = [*field, *buildup.path.classes, *self.feed.classes, buildup.owner.class_name]
            inner = [buildup.inner.element, *buildup.inner.path.classes[:1]] if buildup.inner else []
            names = [buildup.element, *inner, *names, *buildup.parts, *owners]
        if isinstance(self.holder.subject, Executor):
            names.append(self.holder.subject.pool.class_name.replace("java.util.TimerThread", "java.util.Timer"))
        largest = self.holder.largest.class_name
        return list(dict.fromkeys([*names, *([] if largest in HUBS else [largest])]))

    @property
    def path(self) -> KeptBy | None:
        return self.buildup.path if self.buildup else self.holder.path

    @property
    def threads(self) -> list[JavaThread]:
        """Return the threads that hold it, consume it or add to it."""
        consumers = self.consumption.threads if self.consumption else ()
        return [*(self.path.threads if self.path else ()), *consumers, *self.feed.threads]

    @property
    def has_outgrown_heap(self) -> bool:
        """Return whether the heap had no room to enlarge it, and it outlives the call that tried."""
        return self.is_being_enlarged and self.buildup is not None and self.buildup.local_of is None

    @property
    def is_at_rest(self) -> bool:
        return self.feed.is_settled or (self.bound is not None and self.bound.is_reached)


class Retention(NamedTuple):
    """What some objects keep alive, and the commonest paths that keep them."""

    bytes: int
    paths: Sequence[tuple[int, KeptBy]] = ()  # each with the number of objects that it stands for
    other_paths: int = 0
    sample: int | None = None  # the number of objects whose paths were followed, if that is not all


class Finalization(NamedTuple):
    length: int  # of the queue
    classes: Sequence[str] = ()  # the commonest first
    judged_by: int = 0  # the newest objects that those were counted in
    bytes: int = 0  # that the queue keeps; 0 without a heap walk


class HeapFacts(ThreadFacts, ProcessFacts):
    @fact
    def finalization(self) -> Finalization:
        length, objects = self._vm(Service.OBJECTS).vitals.finalizer_queue()
        sample, drawn_from = sampled(islice(objects, MAX_SAMPLED_FROM), SAMPLE_SIZE)
        classes, size = Counter(each.class_name for each in sample).most_common(3), 0
        if length and self.walks_heap:  # OpenJ9's queue is a root, where HotSpot's holds references.
            rooted = self._heap.retained(self._heap.select(sample)).bytes * length // max(len(sample), 1)
            size = max(self._heap.totals()[Strength.FINALIZABLE].bytes, rooted)
        return Finalization(length, [name for name, _ in classes], drawn_from, size)

    @fact
    def may_lack_roots(self) -> bool:
        return bool(self._dump.heap.unseen_roots())

    @fact
    def live_bytes(self) -> int:
        return sum(total.bytes for strength, total in self._heap.totals().items() if strength.is_live)

    def heap_share(self, size: int) -> float:
        """Return a size as a share of the heap's limit; or if the dump does not tell that, of what is live."""
        return size / (self.heap_area.limit or max(self.live_bytes, 1)) if size else 0

    @fact
    def live_classes(self) -> Mapping[Group, Total]:
        return self._heap.histogram(live=True)

    @fact
    def holders(self) -> Sequence[Holder]:
        """Return the largest holders. Whether one is a leak is for a rule to say."""
        suspects = self._heap.suspects(max(int(self.live_bytes * NOTABLE_SHARE), 1))
        return [self._holder(suspect) for suspect in suspects]

    @fact
    def accumulations(self) -> Sequence[Accumulation]:
        """Return the holders that keep a dominant share of the live objects, or of those that are not at rest."""
        heap = self._heap
        found = list(map(self._accumulation, heap.suspects(int(self.live_bytes * DOMINANT_SHARE))))
        if resting := sum(each.holder.retained for each in found if each.is_at_rest):
            least = max((self.live_bytes - resting) * DOMINANT_SHARE, self.live_bytes * NOTABLE_SHARE)
            known = {each.holder.largest for each in found}
            groups = {each.holder.largest.class_name for each in found if each.holder.instances > 1}
            lesser = (each for each in heap.suspects(int(least)) if each[0] not in known)
            found += [self._accumulation(each) for each in lesser if each[0].class_name not in groups]
        # The collections in one field of many objects are one trouble, whatever roots they have.
        subjects: dict[tuple[str, str], object] = {}
        for at, (holder, _, _, buildup, *_) in enumerate(found):
            if buildup and buildup.field and holder.subject == holder.point and holder.instances > 1:
                subject = subjects.setdefault((buildup.field, buildup.element), holder.subject)
                found[at] = found[at]._replace(holder=holder._replace(subject=subject))
        return found

    def _accumulation(self, suspect: ObjectSet) -> Accumulation:
        heap, holder, use, feed = self._heap, self._holder(suspect), None, Feed()
        contents, buildup = heap.retained_classes(suspect), None
        stacks = self.stacks if self.has(Service.THREADS) else ()
        with self.problems.guard("the elements of a large holder"):
            buildup = buildup_of(self._dump, suspect, contents)
            feed = feed_of(self._dump, stacks, buildup) if buildup else feed
        if isinstance(holder.subject, Executor) and holder.subject.is_scheduled and not holder.subject.busy:
            use = Consumption(False, sentence("the scheduler is idle, so none of these tasks is due"))
        elif holder.queue and buildup and buildup.is_history:
            use = Consumption(False, sentence("the method that adds to it also trims it, so it is a history"))
        elif holder.queue and self.has(Service.THREADS) and (path := heap.root_path(holder.point)):
            use = consumption(self._dump, stacks, holder.queue, path)
        return Accumulation(holder, contents, use, buildup, feed, self._is_being_enlarged(holder.point))

    def _is_being_enlarged(self, point: JavaObject) -> bool:
        if not (point.java_class.is_array and self.has(Service.FRAME_SLOTS)):
            return False
        error = self._dump.health.out_of_memory()
        frames = self.frames.get(error.thread, ())[:COPYING_DEPTH] if error and error.thread else ()
        if not any(ENLARGES.match(frame.method.name) for frame in frames):
            return False
        held = {each for frame in frames for each in self._dump.objects_in(frame)}
        return point in held or self._heap.dominator(point) in held

    def _holder(self, suspect: ObjectSet) -> Holder:
        return holder_of(self._dump, suspect, self.pools if self.has(Service.THREADS) else ())

    @fact
    def thread_crowds(self) -> Sequence[ThreadFamily]:
        return crowds_of(self.thread_families, self.frames)

    @fact_about
    def thread_keeping(self, *threads: JavaThread) -> Keeping:
        self._vm(Service.FRAME_SLOTS)
        return keeping_of(self._walked, threads, self.frames, self.pool_of)

    @fact
    def ignores_explicit_gc(self) -> bool:
        """Return whether System.gc() is known to do nothing."""
        flags = self._dump.vm.flags() if self.has(Service.FLAGS) else ()
        return any(
            (flag.name == "DisableExplicitGC" and flag.value is True) or "disableexplicitgc" in flag.name
            for flag in flags
        )

    @fact_about
    def queue_bytes(self, pool: Executor) -> int:
        """Return what a pool's queue retains."""
        return self._heap.retained(pool.queue).bytes

    @fact_about
    def queue_contents(self, pool: Executor) -> Mapping[Group, Total]:
        return self._heap.retained_classes(pool.queue)

    @fact_about
    def largest_task_bytes(self, pool: Executor) -> int:
        return max((self._heap.retained(task).bytes for task in self._heap.select(pool.sample.tasks)), default=0)

    @fact_about
    def path_to(self, target: JavaObject) -> KeptBy | None:
        path = self._heap.root_path(target)
        return path and kept_by(self._dump, path)

    @property
    def _buffers(self) -> ObjectSet:
        """Return the live direct buffers that own memory, or all of them in a dump that has no fields."""
        classes = self._dump.vm.classes.named("java.nio.DirectByteBuffer")
        known = {field.name for field in classes[0].instance_fields} if self.has(Service.FIELDS) else ()
        return self._heap.instances(classes, live=True, where=[OWNING[name] for name in OWNING if name in known])

    @fact
    def cached_buffer_bytes(self) -> int:
        """Return the bytes of the direct buffers that the class library keeps for threads, to copy heap buffers to."""
        heap, classes = self._heap, self._vm(Service.FIELDS).classes.named(THREAD_CACHE)
        return sum(map(cached_bytes, heap.instances(classes, live=True))) if classes else 0

    @fact
    def live_buffer_bytes(self) -> int:
        """Return the native memory that live direct buffers own."""
        return sum(buffer.integer("capacity") for buffer in self._buffers if buffer.field("cleaner"))

    @fact
    def buffer_retention(self) -> Retention:
        buffers = self._buffers
        sample = buffers.sample(SAMPLE_SIZE)
        return self._retention(buffers.total.bytes, self._heap.merged_paths(sample))._replace(
            sample=sample_size(sample, buffers)
        )

    @fact
    def live_loader_groups(self) -> Sequence[LoaderGroup]:
        heap, defined = self._heap, classes_by_loader(self._dump.vm)
        live = list(heap.select(defined))
        if not self.has(Service.ROOTS):  # An inferred root may be a dead loader.
            live = [loader for loader in live if heap.strength(loader) == Strength.STRONG]
        return loader_groups({loader: defined[loader] for loader in live})

    @fact_about
    def loader_retention(self, *loaders: JavaObject) -> Retention:
        """Return what would be freed with these loaders, and the paths that keep them from being unloaded."""
        pins, freed = self._heap.unloading(loaders)
        return self._retention(freed.bytes, pins)

    def _retention(self, size: int, paths: Sequence[MergedPath]) -> Retention:
        followed = [(len(targets), kept_by(self._dump, example)) for example, targets in paths[:FOLLOWED_PATHS]]
        return Retention(size, followed, len(paths) - len(followed))
