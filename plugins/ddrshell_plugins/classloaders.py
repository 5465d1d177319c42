from collections import Counter
from collections.abc import Iterator

from ddrshell.api import Fields, JavaObject, Pointer, Record, Session, loader_name, object_link, row


class ClassLoaderFields(Fields, kind="class_loader"):
    address: Pointer | None
    name: str
    classes: int
    parent: Pointer | None


def run(session: Session) -> Iterator[Record]:
    """List the class loaders, with how many classes each defined.

    Those with the most classes come first. A loader that defined none is listed only if it is another's ancestor.
    '!classes --loader ADDRESS' lists a loader's classes.

    Example:
        !classloaders
    """
    objects = session.vm.objects
    defined: Counter[int] = Counter()
    for found in session.vm.classes.all():
        with session.problems.guard(f"the loader of {found.name}"):
            defined[found.loader] += not found.is_array
    loaders = [address for address, _ in defined.most_common()]
    for address in loaders:
        with session.problems.guard(f"the class loader at {address:#x}"):
            loader = objects.wrap(address)
            parent = loader.field_of("java.lang.ClassLoader", "parent") if loader else None
            above = object_link(parent.address) if isinstance(parent, JavaObject) else None
            if above and above.address not in defined:
                defined[above.address] = 0
                loaders.append(above.address)
            name, link = loader_name(loader), object_link(address) if address else None
            cells = {"classes": defined[address], "loader": link, "parent": above, "name": name}
            yield row(ClassLoaderFields(address=link, name=name, classes=defined[address], parent=above), cells)
