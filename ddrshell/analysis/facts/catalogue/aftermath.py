"""Facts on what has failed or ended: exceptions, futures, threads and tasks."""

from collections.abc import Mapping, Sequence

from ddrshell.analysis.facts import dead_workers, garbage, service_loops
from ddrshell.analysis.facts.catalogue.base import fact, fact_about
from ddrshell.analysis.facts.catalogue.heap import (
    HeapFacts,
)
from ddrshell.analysis.facts.data import Data
from ddrshell.analysis.facts.waits import FullQueue
from ddrshell.model.objects import JavaObject
from ddrshell.model.services import Service


class AftermathFacts(HeapFacts):
    @fact
    def exceptions(self) -> garbage.Exceptions:
        return garbage.exceptions(self._walked, self.failed_futures)

    @fact
    def failed_futures(self) -> Sequence[garbage.FailedFuture]:
        return garbage.failed_futures(self._walked)

    @fact
    def ended_threads(self) -> Sequence[garbage.EndedThread]:
        return garbage.ended_threads(self._walked)

    @fact
    def uncaught(self) -> Mapping[Data, garbage.Failure | None]:
        return garbage.uncaught(self._walked)

    @fact
    def awaited_workers(self) -> Sequence[dead_workers.Orphaned]:
        """Return the ended workers that threads wait for. It takes no walk."""
        return dead_workers.awaited_workers(self._dump, self.stacks, self.full_queues)

    @fact
    def unattended_queues(self) -> Sequence[FullQueue]:
        """Return the full queues that no thread consumes."""
        dump = self._walked
        return [each for each in self.full_queues if dead_workers.is_unattended(dump, self.stacks, each)]

    @fact
    def orphaned_queues(self) -> Sequence[dead_workers.Orphaned]:
        """Return the queues, long or full, that only a walk shows to have lost their workers."""
        dump, ended, known = self._walked, self.ended_threads, {each.queue for each in self.awaited_workers}
        full = [dead_workers.lost_workers(dump, each, ended, lambda: self.uncaught) for each in self.unattended_queues]
        forsaken = service_loops.forsaken_queues(dump, self.stacks, ended) if ended and self.has(Service.CODE) else ()
        orphaned = filter(None, [*forsaken, *dead_workers.unconsumed_queues(dump, self.stacks, ended), *full])
        return list({each.queue: each for each in orphaned if each.queue not in known}.values())

    @fact
    def dead_tasks(self) -> Sequence[dead_workers.DeadTask]:
        dump = self._walked
        tasks = [
            *dead_workers.dead_tasks(dump),
            *dead_workers.dead_timers(dump, self.ended_threads, lambda: self.uncaught),
        ]
        queues = [each.queue for each in self.unattended_queues]
        queues += (
            each.holder.queue for each in self.accumulations if each.consumption and not each.consumption.threads
        )
        if any(queues):
            others = [each for each in self.failed_futures if each.future not in {task.future for task in tasks}]
            tasks += dead_workers.dead_consumers(dump, filter(None, dict.fromkeys(queues)), others)
        if self.has(Service.CODE):
            workers = (worker for each in [*self.awaited_workers, *self.orphaned_queues] for worker in each.workers)
            known, failures = set(workers), [task.failure.frames for task in tasks]
            groups = [each for each in self.exceptions.groups if each.example.frames not in failures]
            loops = service_loops.broken_loops(dump, self.stacks, groups, self.ended_threads, lambda: self.uncaught)
            tasks += (task for task in loops if task.worker not in known)
        return tasks

    @fact_about
    def classes_above(self, target: JavaObject) -> set[str]:
        return dead_workers.classes_above(self._walked, target)
