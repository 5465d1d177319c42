"""No OpenJ9 core from another CPU is at hand, so these are x86-64 cores that claim to be from AArch64."""

import json

from damage.harm import Harm, harmed

from ddrshell.api import Session
from support.running import session_of
from support.sample import ask

AS_AARCH64 = Harm([(18, "b700")])


def test_it_warns_and_gives_the_interpreted_frames_around_compiled_ones():
    real = session_of("j9-8-jit")
    with harmed(real.core.plain_path, AS_AARCH64):
        session = Session(real.core.plain_path)
        assert any("no OpenJ9 core from AArch64" in problem.message for problem in session.problems.drain())
        ours = [frame.method.full_name for frame in session.frames(session.thread("hot-holder"))]
        assert any("compiled frames from AArch64" in problem.message for problem in session.problems.drain())
        counts = ask("!histogram", session=session, as_json=True).out
    frames = real.frames(real.thread("hot-holder"))
    assert ours == [frame.method.full_name for frame in frames if frame.kind not in ("compiled", "inlined")]
    assert len(ours) < len(frames)
    assert json.loads(counts.splitlines()[0]) == ask("!histogram", session=real, as_json=True).records[0]
