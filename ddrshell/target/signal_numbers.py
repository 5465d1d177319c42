"""The signals of Linux on x86-64. Python's `signal` has the numbers of the machine that reads the dump instead."""

# By number, from 1: arch/x86/include/uapi/asm/signal.h.
NAMES = (
    *("HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2", "PIPE", "ALRM"),
    *("TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG", "XCPU", "XFSZ", "VTALRM", "PROF"),
    *("WINCH", "IO", "PWR", "SYS"),
)
SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV = 4, 5, 6, 7, 8, 11


def signal_name(number: int) -> str:
    return f"SIG{NAMES[number - 1]}" if 0 < number <= len(NAMES) else f"signal {number}"
