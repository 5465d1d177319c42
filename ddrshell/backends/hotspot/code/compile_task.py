"""What a compiler thread is compiling: the "Current CompileTask" of an hs_err file."""

import re

from ddrshell.backends.hotspot.lazy import Lazy
from ddrshell.backends.hotspot.threads.platform import stack_extent
from ddrshell.layout.types import Types
from ddrshell.model.classes import Classes, JavaMethod
from ddrshell.model.code import Compilation
from ddrshell.model.threads import JavaThread

# CompLevel in compiler/compilerDefinitions.hpp, JDK 8 to 25. A JVMCI compiler has no ciEnv, so tier 4 is C2's here.
COMPILERS = {1: "C1", 2: "C1", 3: "C1", 4: "C2"}
THREAD_NAME = re.compile(r"C[12] CompilerThread")


def compilation_of(types: Types, classes: Lazy[Classes], thread: JavaThread) -> Compilation | None:
    """Return the task of a C1 or C2 thread. Its ciEnv is on its stack for as long as it compiles."""
    if not THREAD_NAME.match(thread.name):
        return None
    env = types.view("CompilerThread", thread.address).follow("_env")
    if env.address not in stack_extent(types, thread.address) or not (task := env.follow("_task")):
        return None
    tier, bci = task["_comp_level"], task["_osr_bci"]
    level = f"tier {tier}" if bci < 0 else f"tier {tier}, for a running loop at bci {bci}"
    return Compilation(COMPILERS.get(tier, "JIT"), classes().method_at(task["_method"]), level)


def exclusion_option(method: JavaMethod) -> str:
    """Return the CompileCommand that excludes a method. A hidden class has another address in each run."""
    owner = re.sub(r"/(0x)?[0-9a-f]+$", "*", method.owner.name)
    return f"-XX:CompileCommand=exclude,{owner}::{method.name}"
