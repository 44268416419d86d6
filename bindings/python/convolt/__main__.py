"""The command `convolt`."""

import os
import signal
import sys

from . import _nvidia
from ._command import PROGRAM


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which would be inherited.
    os.execve(PROGRAM, ["convolt", *sys.argv[1:]], _nvidia.environment())


if __name__ == "__main__":
    main()
