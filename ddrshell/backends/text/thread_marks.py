"""The words that show a thread dump in a file. They stand apart so that telling a file's format imports no reader."""

# Each starts a line and a dump: HotSpot's and its imitations', the Serviceability Agent's, and Hadoop's.
HEADINGS = ("Full thread dump", "JVM version is ", "Process Thread Dump")
STATES = "NEW|RUNNABLE|BLOCKED|WAITING|TIMED_WAITING|TERMINATED"
# Each matches in the first line of a thread's entry. They start with plain characters, which makes a search fast.
ENTRIES = (
    r'" (?:#\d++ |\[\d++\] |daemon |virtual ){0,4}+(?:prio=\d++ ){0,1}+'
    rf"(?:os_prio=|waiting for monitor entry|tid=\w++ (?:nid=|{STATES})|- Thread t@"
    rf"|[Ii][dD]=\d++ [^\n]{{0,100}}?(?:{STATES}))",
    r'"\s{1,8}+java\.lang\.Thread\.State: ',
    rf" [Ii]d=\d++ (?:\(0x\w++\) )?(?:state=|in )(?:{STATES})",
    r'#\d++ \\?"[^\n]{0,400}+\s{1,4}+[^\n(]{1,400}+\((?:Native Method|\w++\.\w++:\d++)\)',
    r"Thread (?:t@)?\d++(?:: \(state = | \([^\n]{1,400}+\s{1,4}+[^\n]{0,400}?State: )",
    r"-{17} \d++ -{17}",
    rf"Name: [^\n]{{1,400}}+\s{{1,8}}+State: (?:{STATES})",
)
# A bug report often has only the JVM's list of deadlocks.
DEADLOCK_HEADING = "Found one Java-level deadlock"
DEADLOCK_STEP = r'which is held by \\?"'
JSON_DUMPS = (r'"threadDump"\s*+:\s*+\{', r'"threadState"\s*+:')
PATTERN = "|".join([HEADINGS[0], *ENTRIES, *JSON_DUMPS, DEADLOCK_STEP]).encode()
MARKS = (HEADINGS[0], "java.lang.Thread.State: ", "WAITING on ", '"threadDump"')
