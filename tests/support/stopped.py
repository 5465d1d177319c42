"""Cores of a Java program that gdb has stopped in named functions of the VM."""

import hashlib
import shutil
import subprocess

from support.cores import captured, compiled, java_home, missing

# gcore writes out address space that is only reserved, so there is little of it.
SMALL = ["-Xmx32m", "-Xss256k", "-Xint", "-XX:ReservedCodeCacheSize=4m", "-XX:CompressedClassSpaceSize=8m"]


def stopped(source, jdk, *options, arguments=(), stops):
    """The folder of a core for each stop, by its name. What the program printed is in its `output.txt`.

    `stops` maps names to functions, in the order that they run. `("f", 100)` passes over the first 100 calls of `f`.
    """
    home = java_home(jdk)
    recipe = hashlib.sha256(source.read_bytes() + repr((options, arguments, stops)).encode()).hexdigest()[:10]
    gdb = shutil.which("gdb") or missing("gdb is not installed")

    def capture(folder):
        shutil.copytree(compiled(home, [source]), folder, dirs_exist_ok=True)
        script = ["set breakpoint pending on", "set startup-with-shell off", "handle SIGSEGV nostop noprint pass"]
        for number, (name, stop) in enumerate(stops.items(), 1):
            function, passed = (stop, 0) if isinstance(stop, str) else stop
            (folder / name).mkdir(exist_ok=True)
            script += [f"tbreak {function}", f"ignore {number} {passed}", "run" if number == 1 else "continue"]
            script.append(f"gcore {name}/core")
        java = [home / "bin" / "java", *SMALL, *options, "-cp", ".", source.stem, *arguments]
        command = [gdb, "-nx", "-batch", *(f"--eval-command={line}" for line in script), "--args", *java]
        # The environment is nearly empty, because a core holds every variable of its process.
        done = subprocess.run(command, cwd=folder, env={"MALLOC_ARENA_MAX": "1"}, capture_output=True, timeout=300)
        output = (done.stdout + done.stderr).decode(errors="replace")
        for number, name in enumerate(stops, 1):
            assert f"hit Temporary breakpoint {number}" in output, f"the VM never came to {stops[name]}"
            (folder / name / "output.txt").write_text(output)

    folder = captured(f"{source.stem}-{jdk}-{recipe}", capture)
    return {name: folder / name for name in stops}
