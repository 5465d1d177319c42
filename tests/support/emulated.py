"""Real cores from other CPUs, taken under QEMU. A name is a CPU, a JDK and words as for any core: "arm64-17-g1"."""

import os
import shutil
import subprocess

from support.cores import CAPTURED, JVM_OPTIONS, SCENARIO, STAGES, captured, java_home, missing, recipe
from support.programs import debian_jar

TOOLS = {
    "arm64": ("qemu-system-aarch64", "aarch64-linux-gnu-gcc"),
    "ppc64el": ("qemu-system-ppc64", "powerpc64le-linux-gnu-gcc"),
    "s390x": ("qemu-system-s390x", "s390x-linux-gnu-gcc"),
}
CPUS = list(TOOLS)
SCRIPT = SCENARIO / "capture-emulated"


def emulated(name, *options, source=None, arguments=(), jars=()):
    """A core of the scenario, or of a program as `support.programs` takes one."""
    cpu, jdk, *words = name.split("-")
    home = java_home(17)
    for tool in (tool for tool in TOOLS[cpu] if not shutil.which(tool)):
        missing(f"no {tool}; .ci/run names the Debian packages")
    options = [*options, *" ".join(JVM_OPTIONS[word] for word in words if word not in STAGES).split()]
    variables = {
        "JDK": jdk,
        "STAGE": " ".join(word for word in words if word in STAGES),
        "ARGUMENTS": " ".join(arguments),
        "JARS": " ".join(str(debian_jar(jar)) for jar in jars),
    }

    def capture(folder):
        places = {"GUESTS": str(CAPTURED / "guests"), "PATH": f"{home / 'bin'}:{os.environ['PATH']}"}
        environment = os.environ | variables | places | {"PROGRAM": str(source or "")}
        done = subprocess.run([SCRIPT, cpu, folder, *options], env=environment, capture_output=True, text=True)
        if done.returncode:
            missing(f"cannot capture {name}: {done.stderr.strip()}")

    sources = [SCRIPT, SCENARIO / "natives.c", *SCENARIO.rglob("*.java"), *filter(None, [source])]
    return captured(
        f"{source.stem if source else 'scenario'}-{name}-{recipe(home, sources, options, variables)}", capture
    )
