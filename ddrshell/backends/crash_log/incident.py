"""The error that a crash log was written for.

Source: VMError::report in utilities/vmError.cpp, and os::print_siginfo in os_posix.cpp and os_windows.cpp, JDK 6 to 25.
"""

from ddrshell.arch.cpu import Registers
from ddrshell.backends.crash_log.log import HEX, MAX_SHORT_LINE, Log, pattern
from ddrshell.model.incident import Incident, Reason, Trap
from ddrshell.target.signals import SignalInfo

SIGNAL = rf"(SIG\w{{1,12}}|EXCEPTION_\w{{1,40}}) \({HEX}\) at pc={HEX}(.*)"
# JDK 8 calls an error of its own INVALID.
ERROR = r"(?:Internal|Out of Memory) Error \((.{1,400}?)\)|INVALID \(0x"
NO_MEMORY = r"There is insufficient memory|Out of Memory Error|Native memory allocation|.{0,400}Out of swap space"
FAILED_CALL = (
    r"Native memory allocation \((\w{1,9})\) failed to \w{1,9} (\d{1,20}) bytes(?: for |\. Error detail: |\.)?(.*)"
)
OLD_FAILED_CALL = r".{0,99}OutOfMemoryError: requested (\d{1,20}) bytes(?: for )?(.*?)\. Out of swap space"
AFTER_MESSAGE = pattern(
    r"JRE version|Java VM|Problematic frame|Possible reasons|An error report|If you would|.{0,20}core ?dump"
)
JAVA_MEMORY = "OutOfMemory encountered: "
CODE = pattern(r"si_code[:=] ?(-?\d{1,9})(?: \((\w{1,20})\))?")
ADDRESS = pattern(rf"si_addr[:=] ?{HEX}|(reading|writing|data execution prevention violation at) address {HEX}")
SENDER = pattern(r"(?:si_pid[:=]|sent from pid:) ?(\d{1,10})")
INFORMATION = pattern(rf"ExceptionInformation={HEX} {HEX}")
ACCESSES = {"r": "reading", "w": "writing", "d": "executing"}
SENT = ("SI_USER", "SI_QUEUE", "SI_TKILL")
# The VM signals a thread that does not stop in time, so that the log shows where that thread is.
TIMEOUT = "timeout handler"
RAISING_FRAME = r"C .{1,400}(raise|pthread_kill|gsignal)"
EVIDENCE = ["the heading of the crash log"]


def fault_pc(log: Log) -> int | None:
    if signal := log.headed(SIGNAL):
        return int(signal[0][3], 16)
    printed = log.address(r"Instructions: \(pc=")
    return printed.value if printed else None


def requested_bytes(log: Log) -> tuple[int, int] | None:
    """Return the size of the allocation that failed, and the line that gives it."""
    found = log.headed(FAILED_CALL) or log.headed(OLD_FAILED_CALL)
    return (int(found[0].groups()[-2]), found[1]) if found else None


def incident_of(log: Log, registers: Registers, pid: int | None) -> Incident | None:
    """Return the error, with no thread. Return None for a report on a running VM, as from 'jcmd VM.info'."""
    error = log.headed(ERROR)
    place = (error[0][1] or "") if error else ""
    source = place.replace("\\", "/").rpartition("/")[2] if ":" in place else None
    if lack := log.headed(NO_MEMORY):
        message, line = _failed_allocation(log, lack[1])
        return Incident(Reason.NATIVE_MEMORY, EVIDENCE, message, source, dump_line=line)
    if error:
        message = _message(log, error[1])
        if message.startswith(JAVA_MEMORY):
            return Incident(Reason.JAVA_MEMORY, EVIDENCE, message.removeprefix(JAVA_MEMORY), source, dump_line=error[1])
        reason = Reason.ASSERTION if message.startswith(("assert(", "guarantee(")) else Reason.FATAL_ERROR
        if not (message or source):
            message = place  # such as the code of a Windows exception that the VM has no name for
        return Incident(reason, EVIDENCE, message or None, source, dump_line=error[1])
    if signalled := _signalled(log, registers, pid):
        return signalled
    failed = log.find("Current thread |Native frames:")
    if log.heading or failed:
        line = failed[1] if failed else log.heading[0].number
        return Incident(Reason.FATAL_ERROR, ["the log lacks the line that names the error"], dump_line=line)
    return None


def _message(log: Log, after: int) -> str:
    """Return the lines of the heading that follow one, up to the next that the VM always prints."""
    texts = []
    for line in (line for line in log.heading if line.number > after):
        if AFTER_MESSAGE.match(line.text):
            break
        texts.append(line.text[:MAX_SHORT_LINE])
    return "\n".join(texts).removeprefix("fatal error: ").removeprefix("Error: ")


def _failed_allocation(log: Log, first: int) -> tuple[str | None, int]:
    if found := log.headed(FAILED_CALL):
        call, size, purpose = found[0].groups()
    elif found := log.headed(OLD_FAILED_CALL):
        call, (size, purpose) = "malloc", found[0].groups()
    else:
        is_title = log.headed("There is insufficient memory") is not None
        return (_message(log, first).partition("\n")[0] or None) if is_title else None, first
    return f"{call} of {int(size):,} bytes failed: {purpose}".removesuffix(": "), found[1]


def _signalled(log: Log, registers: Registers, pid: int | None) -> Incident | None:
    headed, found = log.headed(SIGNAL), log.find(r"siginfo: ?(.{1,400})")
    details, remark = found[0][1] if found else "", headed[0][4] if headed else ""
    named = headed[0] if headed else pattern(r"\b(SIG[A-Z]{2,9}|EXCEPTION_\w{1,40})\b").search(details)
    line = headed[1] if headed else found and found[1]
    if named is None:
        return None
    info = _signal_info(named[1].upper(), details)
    trap = Trap(info, registers, dump_line=found[1] if found else line)
    evidence = EVIDENCE if headed else ["the log's line on the signal"]
    is_own = info.code_name == "SI_TKILL" or (info.sender is not None and info.sender == pid)
    if TIMEOUT in remark or (is_own and info.name == "SIGILL"):
        message = f"this thread did not stop in time for a safepoint or a handshake, so the VM sent it {info.name}"
        trap = trap._replace(info=info._replace(sender=pid))
        return Incident(Reason.FATAL_ERROR, evidence, message, trap=trap, dump_line=line)
    is_own |= not found and log.headed(RAISING_FRAME) is not None
    if not is_own and (info.code_name in SENT or "sent by kill" in remark):
        message = f"a process sent {info.name}, as kill does" if info.sender is None else info.sending
        return Incident(Reason.REQUEST, evidence, message, trap=trap, dump_line=trap.dump_line)
    return Incident(Reason.CRASH, evidence, trap=trap, dump_line=line)


def _signal_info(name: str, details: str) -> SignalInfo:
    code, address, sender = CODE.search(details), ADDRESS.search(details), SENDER.search(details)
    number = int(code[1]) if code else 0
    label = (code[2] or "").upper() if code else ""
    if code and not label:  # Old releases name only the codes of faults. These two are Linux's.
        label = {0: "SI_USER", -6: "SI_TKILL", 128: "SI_KERNEL"}.get(number, f"code {number}")
    fault_address = None
    if address and label not in (*SENT, "SI_KERNEL"):
        fault_address = int(address[1] or address[3], 16)
        label = ACCESSES[address[2][0].lower()] if address[2] else label
    elif information := INFORMATION.search(details):
        fault_address = int(information[2], 16)
    return SignalInfo(0, number, fault_address, int(sender[1]) if sender else None, name, label)
