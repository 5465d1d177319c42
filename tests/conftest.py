"""Keeps the tests out of the user's cache. The folder is stable, so a compressed core is unpacked once."""

import os
import signal

from support.cores import CAPTURED

os.environ["DDRSHELL_CACHE"] = str(CAPTURED / "cache")
os.environ["DDRSHELL_NOTES"] = str(CAPTURED / "no-notes")
# A background job ignores Ctrl-C, and so would each shell that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
