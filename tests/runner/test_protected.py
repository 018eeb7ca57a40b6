import pytest

from intentd.client.check_proposal import propose
from intentd.runner import protected

COMMANDS = ["cd web && sh ./tools/verify.sh --all", "python -m tools.lint", "grep -q 42 answer.txt"]


@pytest.mark.parametrize(
    "path",
    [
        *(".github/workflows/ci.yml", "api/package.json", "tests/conftest.py", "docs/AGENTS.md"),
        *(".claude/settings.json", "sub/.gitattributes", "makefile", "vitest.config.mts"),
        *(
            "web/tools/verify.sh",
            "tools/lint.py",
            "db/migrations/1.sql",
            "a/b/key.pem",
            "infra/x.tf",
        ),
    ],
)
def test_these_need_a_person(path):
    assert protected.protection(["./db/migrations/", " *.pem", "infra/**/*.tf"], COMMANDS)(path)


@pytest.mark.parametrize(
    "path",
    [
        "src/app.py",
        "tests/test_app.py",
        "README.md",
        "answer.txt",
        "web/app.js",
        "x/db/migrations/1.sql",
    ],
)
def test_these_do_not(path):
    assert not protected.protection(["./db/migrations/"], COMMANDS)(path)


def test_test_cases_are_counted_in_several_languages():
    cases = [
        "def test_a():",
        "  it('works', () => {",
        "#[tokio::test]",
        "func TestA(t *T) {",
        "@Test",
    ]
    assert protected.test_cases_in([*cases, "test = 1", "item('x')", "def latest():"]) == len(cases)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"Cargo.toml": ""}, ("cargo fetch", "cargo test")),
        (
            {"Makefile": "all:\r\ntest: all\r\n", "pyproject.toml": "", "uv.lock": ""},
            ("uv sync --locked", "make test"),
        ),
        (
            {"package.json": '\ufeff{"scripts": {"test": "jest"}}', "package-lock.json": ""},
            ("npm ci", "npm test"),
        ),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, None),
        ({"package.json": "[", "Makefile": "test := 1"}, None),
    ],
)
def test_a_check_is_proposed_from_the_projects_files(tmp_path, files, expected):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert propose(tmp_path) == expected
