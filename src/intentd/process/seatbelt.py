"""The sandbox for set-up and checks on macOS, as a Seatbelt profile."""

from collections.abc import Iterable, Mapping
from pathlib import Path

PROGRAM = "/usr/bin/sandbox-exec"

_SYSTEM = ("/System", "/Library", "/Applications/Xcode.app", "/private/var/db", "/dev")
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read ipc-posix* file-read-metadata pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read-data (literal "/"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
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
        *rule("deny file-read*", hidden),
        *rule(
            "allow file-read*", (e for e in readable.values() if any(map(e.is_relative_to, hidden)))
        ),
        *rule("allow file-read* file-write* network-bind network-outbound", written),
        *rule("deny file-write*", inside_written),
        *[_NETWORK] * network,
    ]
    definitions = (word for each in parameters for word in ("-D", each))
    return [PROGRAM, *definitions, "-p", "\n".join(rules), "--"]
