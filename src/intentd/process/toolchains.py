"""Which folders a sandboxed build must see, and which settings it must have, to find its tools.

Toolchains often lie under HOME, beside credentials. So a folder on the PATH brings along only those
of its neighbours that toolchains are known to need.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
_NEIGHBOURS = (
    *("bin", "lib", "lib64", "libexec", "include", "share", "pyvenv.cfg", "ssl"),
    *("versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d", "tools"),
)
# By a file that shows which toolchain it is. In any other folder these may hold anything.
_ALSO = {
    "go.env": ("go.env", "VERSION", "pkg", "src"),
    "bin/java": ("conf",),
    "bin/mvn": ("conf", "boot"),
}
_IN_HOME = (".rustup", ".local/share/uv/python", ".tool-versions", ".python-version")
_ROOTS = {"PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup", "RBENV_ROOT": ".rbenv"}
_CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"),
    *("CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "CARGO_HTTP_CAINFO"),
)
_PASSED_ON = (
    *("LANG", "LC_*", "TZ", "USER", "JAVA_HOME", "GOROOT", "PYENV_VERSION", *_ROOTS),
    *("PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_NATIVE_TLS", "GOPROXY"),
    *("npm_config_registry", "NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY", *_CERTIFICATES),
)
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
# Without them, a package manager that has no network tries for minutes.
_OFFLINE = {"UV_OFFLINE": "1", "npm_config_offline": "true", "CARGO_NET_OFFLINE": "true"}
_OFFLINE |= {"PIP_RETRIES": "0"}
_REGISTRY_FILES = (".npmrc", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml")
_SECRET_LINE = re.compile(r"^.*(auth|passw|token|secret|key)[^=\n]*=.*$", re.I | re.M)
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_MOST_LINKS = 8


def folders(search_path: str, home: Path) -> set[Path]:
    programs = {Path(each) for each in search_path.split(os.pathsep) if each.startswith("/")}
    linked = {hop for each in programs if not each.is_relative_to("/usr") for hop in _links(each)}
    programs |= {each.parent for each in linked if each.parent.name in _PROGRAM_FOLDERS}
    found = {*programs, *linked, *(home / each for each in _IN_HOME)}
    found |= {Path(os.environ[name]) for name in _CERTIFICATES if os.environ.get(name)}
    for prefix in (each.parent for each in programs if each.name in _PROGRAM_FOLDERS):
        if prefix == home / ".local":
            found.add(prefix / "lib")
        elif not home.is_relative_to(prefix):
            also = (each for sign in _ALSO if os.path.exists(prefix / sign) for each in _ALSO[sign])  # noqa: PTH110
            names = (*_NEIGHBOURS, *also)
            found |= {prefix / name for name in names}
    # A program of a Node package needs the package's other files.
    found |= {
        next(parent for parent in each.parents[::-1] if parent.name == "node_modules")
        for each in linked
        if "node_modules" in each.parts[:-1]
    }
    return {each for each in found if each.is_absolute() and os.path.exists(each)}  # noqa: PTH110


def _links(folder: Path) -> Iterator[Path]:
    """Each file by which a link in the folder leads to its program."""
    with suppress(OSError):
        for path in folder.iterdir():
            for _ in range(_MOST_LINKS):
                if not path.is_symlink():
                    break
                path = Path(os.path.normpath(path.parent.resolve() / path.readlink()))
                if path.is_file():
                    yield path


def variables(home: Path, *, network: bool) -> Mapping[str, str]:
    found = {name: str(home / each) for name, each in _ROOTS.items() if (home / each).is_dir()}
    wanted = (*_PASSED_ON, *(_PROXIES if network else ()))
    for name, value in os.environ.items():
        if any(fnmatchcase(name, each) for each in wanted):
            found[name] = _USER_IN_URL.sub("", value)
    fixed = {"CI": "true", "TERM": "dumb", "NO_COLOR": "1", "UV_LINK_MODE": "copy"}
    fixed["UV_PYTHON_DOWNLOADS"] = "never"  # a worker's own shell would not find that Python
    return {"LANG": "C.UTF-8"} | found | fixed | ({} if network else _OFFLINE)


def registry_settings(home: Path) -> dict[str, str]:
    """The user's files that name a package mirror, by their place in HOME, less any credentials."""
    found = {}
    for name in _REGISTRY_FILES:
        with suppress(OSError, ValueError):
            text = (home / name).read_text(encoding="utf-8")
            found[name] = _SECRET_LINE.sub("", _USER_IN_URL.sub("", text))
    return found
