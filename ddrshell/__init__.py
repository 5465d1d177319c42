"""A debugger shell for the dumps of OpenJ9 and HotSpot. `ddrshell.open(path)` starts a script."""

from ddrshell.plumbing.version import __version__

TYPE_CHECKING = False  # Importing `typing` would slow --help.
if TYPE_CHECKING:
    from ddrshell.scripting import open, run

__all__ = ["__version__", "open", "run"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'ddrshell' has no attribute '{name}'")
        from ddrshell import scripting

        return getattr(scripting, name)
