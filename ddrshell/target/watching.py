"""Notices that a mapped file has changed: its mapping then mixes two files, or has pages that are gone."""

import os
from mmap import mmap
from pathlib import Path
from weakref import WeakSet

from ddrshell.plumbing.errors import FileChanged


class Watch:
    """A mapped file as it was when it was opened. To rename or delete it is no change."""

    def __init__(self, path: Path, image: mmap) -> None:
        self._path, self._absolute, self._image = path, path.absolute(), image
        self._opened = path.stat()
        self._size = len(image)  # A file that is being written may have grown since it was mapped.
        _watches.add(self)

    def change(self) -> str | None:
        """Return a message that says how the file has changed, or None if it has not."""
        size, now = self._image.size(), self._status()
        if size != self._size:
            how = f"it had {self._size:,} bytes and now has {size:,}"
        elif now and now.st_mtime_ns != self._opened.st_mtime_ns:
            how = "it was written to"
        else:
            return None
        return f"the file changed while it was open: {self._path}: {how}; open it again"

    def require_unchanged(self) -> None:
        if change := self.change():
            raise FileChanged(change)

    def require_in_place(self) -> None:
        """Raise FileChanged unless the file can be opened anew by its name."""
        if self._status() is None:
            raise FileChanged(f"the file changed while it was open: {self._path} was moved, deleted or replaced")
        self.require_unchanged()

    def _status(self) -> os.stat_result | None:
        """Return the file's status, or None if its name no longer leads to the mapped file."""
        try:
            now = self._absolute.stat()
        except OSError:
            return None
        return now if os.path.samestat(now, self._opened) else None


_watches: WeakSet[Watch] = WeakSet()


def any_change() -> str | None:
    """Return how one of the open files has changed, or None."""
    return next(filter(None, (watch.change() for watch in _watches)), None)
