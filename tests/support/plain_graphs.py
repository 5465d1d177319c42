"""What a graph retains, by the definition: take something away, and see what is no longer reached."""

from collections import Counter, defaultdict
from typing import NamedTuple


class PlainGraph(NamedTuple):
    classes: dict  # by node
    sizes: dict
    edges: list  # holder, label, target
    roots: list  # label, target

    def reached(self, starts, nodes=(), labels=()):
        """The nodes that the starts reach, past none of these nodes and labels."""
        targets = defaultdict(list)
        for holder, label, target in self.edges:
            if label not in labels:
                targets[holder].append(target)
        seen, queue = set(), list(starts)
        for node in queue:
            if node not in seen and node not in nodes:
                seen.add(node)
                queue += targets[node]
        return seen

    def live(self, nodes=(), labels=()):
        return self.reached([target for label, target in self.roots if label not in labels], nodes, labels)

    def freed(self, nodes=(), labels=()):
        return self.live() - self.live(set(nodes), set(labels))

    def total(self, nodes):
        return len(nodes), sum(self.sizes[node] for node in nodes)

    def instances(self, name):
        return {node for node in self.live() if self.classes[node] == name}

    def histogram(self, nodes):
        names = Counter(self.classes[node] for node in nodes)
        return {name: self.total([node for node in nodes if self.classes[node] == name]) for name in names}

    def dominators(self):
        """Each live node's dominators, the nearest first."""
        live = self.live()
        freed = {node: live - self.live({node}) for node in live}
        nearest_first = sorted(live, key=lambda node: len(freed[node]))
        return {node: [other for other in nearest_first if other != node and node in freed[other]] for node in live}
