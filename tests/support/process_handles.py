"""Linux's handles on processes, which stay true when a process id is given out again.

Portable builds of Python, such as conda's, lack `os.pidfd_open`, so these ask the kernel itself.
"""

import ctypes
import os
import select
import signal

SYS_PIDFD_SEND_SIGNAL = 424
SYS_PIDFD_OPEN = 434

_libc = ctypes.CDLL(None, use_errno=True)


def _syscall(*arguments):
    result = _libc.syscall(*map(ctypes.c_long, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def handle_on(pid):
    """A file, to be closed. Raises ProcessLookupError if there is no such process."""
    return os.fdopen(_syscall(SYS_PIDFD_OPEN, pid, 0))


def ends_within(handle, seconds):
    return bool(select.select([handle], [], [], seconds)[0])


def kill(handle):
    _syscall(SYS_PIDFD_SEND_SIGNAL, handle.fileno(), signal.SIGKILL, 0, 0)
