"""Runs the command in a process of its own.

So a run gives all of its memory back when it ends, and can't take a notebook down with it.
"""

import contextlib
import errno
import fcntl
import json
import os
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import tty
from typing import Any, TextIO

from . import _nvidia
from ._errors import Error

PROGRAM = os.path.join(os.path.dirname(__file__), "bin", "convolt")

_ERROR_PREFIX = "convolt: "
_ERASE_LINE = "\x1b[K"


class _Messages:
    """Passes on what the command says while it works, and keeps its error."""

    def __init__(self, quiet: bool) -> None:
        self.error = ""
        self._target = None if quiet else sys.stderr
        self._is_notebook = type(self._target).__module__.startswith("ipykernel")

    def open_channel(self) -> tuple[int, int]:
        """The ends to read and to write. The command draws a progress bar only on a terminal."""
        if not (self._is_notebook or (self._target and self._target.isatty())):
            return os.pipe()
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        columns = 100 if self._is_notebook else shutil.get_terminal_size().columns
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 0, columns, 0, 0))
        return ours, theirs

    def read_all(self, channel: TextIO) -> None:
        try:
            for line in channel:
                self._take(line)
        except OSError as error:
            if error.errno != errno.EIO:  # That is how a terminal ends.
                raise

    def _take(self, line: str) -> None:
        text = line.replace(_ERASE_LINE, "")
        if self.error or text.startswith(_ERROR_PREFIX):
            self.error += text
        elif self._target is not None:
            # A notebook can't erase a line, so spaces cover it.
            self._target.write(f"{'':99}\r{text}" if self._is_notebook else line)
            self._target.flush()


def run(words: list[str], quiet: bool) -> dict[str, Any]:
    """Returns the command's JSON. After a KeyboardInterrupt, it waits until the run is saved."""
    messages = _Messages(quiet)
    ours, theirs = messages.open_channel()
    with (
        open(ours, encoding="utf-8", errors="backslashreplace", newline="") as channel,
        tempfile.TemporaryFile() as output,
    ):
        try:
            process = subprocess.Popen(
                [PROGRAM, *words],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=theirs,
                env=_nvidia.environment() | {"CONVOLT_STOP_WITH_PARENT": "1"},
            )
        finally:
            os.close(theirs)
        try:
            messages.read_all(channel)
            status = process.wait()
        except BaseException:
            _stop(process, messages, channel)
            raise
        if status != 0:
            message = messages.error.removeprefix(_ERROR_PREFIX).strip()
            ending = signal.strsignal(-status if status < 0 else status % 128)
            raise Error(message or f"'convolt {words[0]}' was stopped by a signal: {ending}")
        output.seek(0)
        result: dict[str, Any] = json.load(output)
        return result


def _stop(process: "subprocess.Popen[bytes]", messages: _Messages, channel: TextIO) -> None:
    """The command saves at the first interrupt, and ends at once at a later one."""
    while process.poll() is None:
        with contextlib.suppress(KeyboardInterrupt):
            process.send_signal(signal.SIGINT)
            messages.read_all(channel)
            process.wait()
