"""What the kernel says of a process, a thread or the machine (proc_pid_status(5) and proc_meminfo(5))."""

from pathlib import Path


def status_of(pid: int) -> dict[str, str]:
    return _rows(f"/proc/{pid}/status")


def kilobyte_rows(path: str) -> dict[str, int]:
    """Return, in bytes, the rows that are sizes."""
    return {name: int(value.split()[0]) << 10 for name, value in _rows(path).items() if value.endswith(" kB")}


def _rows(path: str) -> dict[str, str]:
    lines = (line.partition(":") for line in Path(path).read_text(errors="replace").split("\n"))
    return {name: value.strip() for name, _, value in lines}
