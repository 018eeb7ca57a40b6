"""The system calls that a sandboxed command may not make."""

import errno
import os
import socket
import struct
from typing import NamedTuple

_IO_URING_SETUP = 425  # Its queue opens sockets without a system call.
_FIRST_X32_CALL = 0x40000000
_AF_NETLINK = 16

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_CALL, _ARCH, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM


class _Machine(NamedTuple):
    audit_arch: int
    socket: int
    socketpair: int
    keyring_calls: tuple[int, ...]


_MACHINES = {
    "x86_64": _Machine(0xC000003E, 41, 53, (248, 249, 250)),
    "aarch64": _Machine(0xC00000B7, 198, 199, (217, 218, 219)),
}


def syscall_filter(*, unix_sockets: bool = False) -> bytes | None:
    """The calls that a command may not make, as a seccomp program. None on an unknown processor.

    Namespaces leave some ways out. A socket file takes connections even on a read-only mount, a
    virtual machine's sockets belong to no network namespace, and the kernel's keyring is inherited.
    """
    machine = _MACHINES.get(os.uname().machine)
    if machine is None:
        return None
    allow, refuse = _step(_RETURN, _ALLOW), _step(_RETURN, _REFUSE)

    def allow_only(*values: int) -> bytes:
        return b"".join(_when(_IF_EQUAL, value, allow) for value in values) + refuse

    sockets = _step(_LOAD, _FIRST_ARGUMENT)
    families = [socket.AF_INET, socket.AF_INET6, _AF_NETLINK, *[socket.AF_UNIX] * unix_sockets]
    sockets += allow_only(*families)
    # One of a pair of datagram sockets could still send to any address.
    pairs = _step(_LOAD, _SECOND_ARGUMENT) + _step(_AND, 0xF)
    pairs += allow_only(socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
    native = [
        _step(_LOAD, _CALL),
        _when(_IF_AT_LEAST, _FIRST_X32_CALL, refuse),
        *(_when(_IF_EQUAL, call, refuse) for call in (_IO_URING_SETUP, *machine.keyring_calls)),
        _when(_IF_EQUAL, machine.socket, sockets),
        _when(_IF_EQUAL, machine.socketpair, allow if unix_sockets else pairs),
        allow,
    ]
    return _step(_LOAD, _ARCH) + _when(_IF_EQUAL, machine.audit_arch, b"".join(native)) + refuse


def _step(code: int, value: int, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, 0, skip_if_false, value)


def _when(test: int, value: int, then: bytes) -> bytes:
    return _step(test, value, len(then) // 8) + then
