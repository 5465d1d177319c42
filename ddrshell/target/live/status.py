"""What the kernel says of a process or a thread (proc_pid_status(5))."""

from pathlib import Path


def status_of(pid: int) -> dict[str, str]:
    lines = (line.partition(":") for line in Path(f"/proc/{pid}/status").read_text(errors="replace").split("\n"))
    return {name: value.strip() for name, _, value in lines}
