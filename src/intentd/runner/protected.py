"""The files that decide what a check does, or that run on a person's machine without one."""

import fnmatch
import posixpath
import re
from collections.abc import Callable, Iterable

from intentd.checkout_paths import CONFIG_PATHS

MANIFESTS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "requirements/", "Pipfile"),
    *("*.lock", "*.lockb", "*-lock.json", "*-lock.yaml", "npm-shrinkwrap.json", "uv.toml"),
    *("package.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc*", ".pnpmfile.cjs", "deno.json*"),
    *("Cargo.toml", "build.rs", ".cargo/", "go.mod", "go.sum", "go.work", "Gemfile", "*.gemspec"),
    *(
        "pom.xml",
        "*.gradle",
        "*.gradle.kts",
        "gradle/",
        "gradlew",
        "mvnw",
        ".mvn/",
        "composer.json",
    ),
    *("*.csproj", "*.sln", "mix.exs", "Package.swift", "pubspec.yaml", "environment.y*ml"),
)
_ALWAYS = (
    *(".github/", ".gitlab-ci.yml", ".gitlab/", ".circleci/", ".ci/", ".buildkite/", ".travis.yml"),
    *(
        "Jenkinsfile",
        "azure-pipelines.y*ml",
        "bitbucket-pipelines.yml",
        ".woodpecker*",
        "CODEOWNERS",
    ),
    *(".gitattributes", ".gitmodules", ".lfsconfig", ".githooks/", ".husky/", "*lefthook.y*ml"),
    *(".pre-commit-config.yaml", ".envrc", ".vscode/", ".idea/", ".devcontainer/", "*mise.toml"),
    *("CLAUDE*.md", "AGENTS*.md", "GEMINI.md", ".agents/", ".cursorrules", ".windsurfrules"),
    *("Makefile", "GNUmakefile", "*.mk", "justfile", "Taskfile.y*ml", "Rakefile", "CMakeLists.txt"),
    *("Dockerfile*", "*compose.y*ml", "meson.build", "BUILD.bazel", "*.bzl", "flake.nix"),
    *(
        "conftest.py",
        "pytest.ini",
        "pytest.toml",
        ".pytest.*",
        "tox.ini",
        "noxfile.py",
        ".coveragerc",
    ),
    *("sitecustomize.py", "*mypy.ini", "*ruff.toml", ".flake8", "tsconfig*.json", ".eslintrc*"),
    *(
        "*.config.js",
        "*.config.?js",
        "*.config.ts",
        "*.config.?ts",
        "jest.config.json",
        ".mocharc*",
    ),
    *(
        ".babelrc*",
        "phpunit.xml*",
        ".rspec",
        ".tool-versions",
        ".python-version",
        "rust-toolchain*",
    ),
    *CONFIG_PATHS,
    *MANIFESTS,
)
_NO_SCRIPTS = (".txt", ".md", ".rst", ".csv", ".log", ".html", ".css")
_WORD = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s;&|<>()='"]+)""")
_TEST_FILE = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)test_[^/]*$|[._-](test|spec)s?\.\w+$|Tests?\.\w+$"
)
_TEST_CASE = re.compile(
    r"\s*((async )?def test|func (Test|Fuzz)|#\[(\w+::)?test|@Test\b"
    r"|(it|test)(\.\w+)?\s*[( ]\s*[\"'`])"
)


def matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """As in .gitignore, a glob with no slash before its end matches at any depth."""
    patterns: list[str] = []
    for typed in globs:
        glob = typed.strip().replace("\\", "/").removeprefix("./").rstrip("/")
        tops = [""] if "/" in glob else ["", "*/"]
        forms = {glob.lstrip("/"), glob.lstrip("/").replace("**/", "")}
        patterns += (top + form + end for top in tops for form in forms for end in ("", "/*"))
    expression = re.compile("|".join(map(fnmatch.translate, patterns)) or "$^", re.IGNORECASE)
    return lambda path: bool(expression.match(path))


def named_by(commands: Iterable[str]) -> set[str]:
    """The files that these could mean, also as Python modules or after a `cd`."""
    words = {"".join(each) for command in commands for each in _WORD.findall(command)}
    words |= {part for word in words for part in word.split()}
    paths = {posixpath.normpath(re.sub(r"^\$\{?\w+\}?/", "", each)) for each in words}
    modules = {each.replace(".", "/") for each in words}
    paths |= {each + end for each in modules for end in (".py", "/__main__.py")}
    return paths | {posixpath.normpath(f"{top}/{each}") for top in words for each in paths}


def protection(globs: Iterable[str], commands: Iterable[str]) -> Callable[[str], bool]:
    matches, named = matcher((*_ALWAYS, *globs)), named_by(commands)
    return lambda path: (path in named and not path.endswith(_NO_SCRIPTS)) or matches(path)


def is_test_file(path: str) -> bool:
    return bool(_TEST_FILE.search(path))


def test_cases_in(lines: Iterable[str]) -> int:
    return sum(1 for line in lines if _TEST_CASE.match(line))
