"""OpenJ9's bytecodes, which the DDR blob does not describe: a class file's, little-endian, and some of its own.

Confirmed as a method is followed: an unknown opcode, or a jump out of the method, ends the analysis.

Source: oti/bcnames.h, OpenJ9 0.46 to 0.59.
"""

REFERENCE = "Ljava/lang/Object;"
OPERAND_TYPES = ("I", "J", "F", "D", REFERENCE)  # in the order of each family of loads and stores

LOAD, LOAD_0, STORE, STORE_0, LOAD_WIDE, STORE_WIDE = 21, 26, 54, 59, 217, 222
SHORT_FORMS = 4  # iload_0 to iload_3
IINC, IINC_WIDE, ALOAD_0_BEFORE_GETFIELD = 132, 213, 215
GOTO, GOTO_WIDE, TABLESWITCH, LOOKUPSWITCH = 167, 200, 170, 171
NOP, BREAKPOINT, THROW, INVOKE_INTERFACE_PREFIX = 0, 202, 191, 231
RENAMED = {ALOAD_0_BEFORE_GETFIELD: "aload_0", 216: "new", 249: "ldc2_w"}
RENAMED |= {232: "invokevirtual", 233: "invokevirtual", 234: "invokestatic", 235: "invokespecial"}
FINAL_IN_OBJECT = ("getClass()Ljava/lang/Class;", "notify()V", "notifyAll()V", "wait()V", "wait(J)V", "wait(JI)V")
SPLIT_TABLES = {234: "staticSplit", 235: "specialSplit"}  # Their operand is a row of a table of pool indexes.
BRANCHES = frozenset((*range(153, 167), 198, 199))
EXITS = frozenset((*range(172, 178), 191, 228, 229, *range(236, 240)))

SIZES = {
    **dict.fromkeys((*range(168), 190, 194, 195, ALOAD_0_BEFORE_GETFIELD, 250, TABLESWITCH, LOOKUPSWITCH, *EXITS), 1),
    **dict.fromkeys((16, 18, *range(LOAD, LOAD_0), *range(STORE, STORE_0), 188), 2),
    **dict.fromkeys((17, 19, 20, IINC, *BRANCHES, GOTO, *range(178, 188), 189, 192, 193, 216, 249), 3),
    **dict.fromkeys(range(232, 236), 3),
    **dict.fromkeys((197, *range(LOAD_WIDE, STORE_WIDE + len(OPERAND_TYPES))), 4),
    **dict.fromkeys((GOTO_WIDE, 231), 5),
    IINC_WIDE: 6,
}
