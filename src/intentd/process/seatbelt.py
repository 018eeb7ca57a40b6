"""The sandbox for set-up and checks on macOS, as a Seatbelt profile."""

from collections.abc import Iterable, Mapping
from pathlib import Path

PROGRAM = "/usr/bin/sandbox-exec"

# Every file of the user's is also found under this folder.
DATA_VOLUME = "/System/Volumes/Data"

_SYSTEM = (
    "/System",
    "/Library",
    "/Applications/Xcode.app",
    "/private/var/db",
    "/private/var/select",
)
# Either `process-info` or an unfiltered `sysctl-read` would show the variables of the user's other
# processes, and `deny default` does not cover the first. Most of /dev would show what is typed.
_BASE = """(version 1)
(deny default)
(deny process-info*)
(allow process-exec process-fork ipc-posix* file-read-metadata pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.")
  (sysctl-name-prefix "vm.") (sysctl-name-prefix "sysctl.") (sysctl-name-prefix "net.routetable.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.sysv.")
  (sysctl-name-prefix "kern.ipc.") (sysctl-name-prefix "kern.usrstack")
  (sysctl-name-prefix "kern.proc.pid.") (sysctl-name-prefix "kern.proc.pgrp.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.boottime") (sysctl-name "kern.hostname")
  (sysctl-name "kern.ngroups") (sysctl-name "kern.secure_kernel") (sysctl-name "kern.version"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write-data file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys") (extension "com.apple.sandbox.pty")))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow system-socket (socket-domain AF_UNIX))"""
# There is no loopback of its own here, so without this it has no TCP at all.
_NETWORK = """(allow system-socket)
(allow network* (local ip) (remote ip))
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.networkd")
  (global-name "com.apple.SystemConfiguration.configd"))"""


def words(
    readable: Mapping[Path, Path],
    writable: Iterable[Path],
    hidden: Iterable[Path],
    *,
    network: bool,
) -> list[str]:
    """What to put before a command. Paths are parameters, so none can be read as a rule."""
    parameters: list[str] = []

    def rule(start: str, paths: Iterable[Path]) -> list[str]:
        found = []
        for path in paths:
            found.append(f'({start} (subpath (param "P{len(parameters)}")))')
            parameters.append(f"P{len(parameters)}={path.resolve()}")
        return found

    written, hidden = list(writable), list(hidden)
    inside_written = [each for each in readable if any(map(each.is_relative_to, written))]
    # The last rule that matches counts.
    rules = [
        _BASE,
        *rule("allow file-read*", [*map(Path, _SYSTEM), *readable.values()]),
        *rule("deny file-read*", [Path(DATA_VOLUME), *hidden]),
        *rule(
            "allow file-read*", (e for e in readable.values() if any(map(e.is_relative_to, hidden)))
        ),
        *rule("allow file-read* file-write* network-bind network-outbound", written),
        *rule("deny file-write*", inside_written),
        *[_NETWORK] * network,
    ]
    definitions = (word for each in parameters for word in ("-D", each))
    return [PROGRAM, *definitions, "-p", "\n".join(rules), "--"]
