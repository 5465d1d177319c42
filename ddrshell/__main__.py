"""`python -m ddrshell`."""

import sys

# Python puts the current folder first, and that may be where a stranger's dump was unpacked.
if not sys.flags.safe_path:
    del sys.path[0]

from ddrshell.cli import main

sys.exit(main())
