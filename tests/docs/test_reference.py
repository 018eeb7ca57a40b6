import json
import re
from pathlib import Path

import click
import msgspec
import pytest

from intentd.bridge.server import TOOLS
from intentd.cli.main import cli
from intentd.client import Client
from intentd.protocol.intents import BODIES
from intentd.protocol.payloads import PAYLOADS
from intentd.settings import Settings, load_settings, setting_names
from scripts.generate_docs import DOCS, refreshed

PAGES = sorted(DOCS.glob("*.md"))
README = DOCS.parent / "README.md"
BESIDE_README = [DOCS.parent / name for name in ("CONTRIBUTING.md", "CHANGELOG.md")]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_parts_are_current(page):
    assert refreshed(page.read_text()) == page.read_text(), "run `make docs`"


@pytest.mark.parametrize("page", [README, *BESIDE_README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = (page.parent / target) if target else page
        assert linked.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, f"{target}#{anchor}"


def unknown_parts(line):
    """The command and the long options in `line` that the CLI does not have."""
    command, options = cli, set()
    for word in ["", *re.sub(r"^--as \S+ | -- .*", "", line).split()]:
        if isinstance(command, click.Group) and re.fullmatch(r"[a-z][a-z-]*", word):
            context = click.Context(command, resilient_parsing=True)
            if (command := command.get_command(context, word)) is None:
                return [word]
        options |= {name for each in command.params for name in each.opts + each.secondary_opts}
    return sorted(set(re.findall(r"--[a-z-]+", line.partition(" -- ")[0])) - options - {"--help"})


def test_the_commands_that_the_pages_give_exist():
    assert unknown_parts("task neu x") == ["neu"]
    assert unknown_parts("--as bob task new x --too cy") == ["--too"]
    given = r"(?:`|^ {4}|^\$ |^)intentd (?!notice)([^`#|\n]+)"
    lines = {
        (page.name, line)
        for page in [README, *PAGES]
        for fenced, part in enumerate(page.read_text().split("```"))
        for line in re.findall(given, part if fenced % 2 else part.replace("\nintentd", ""), re.M)
    }
    assert len(lines) > 100
    assert [each for each in lines if unknown_parts(each[1])] == []


def test_the_readme_lists_every_page():
    listed = {Path(each).name for each in re.findall(r"\]\((docs/[\w.]+)\)", README.read_text())}
    assert listed == {page.name for page in PAGES}


def tier_policy(text):
    """Its table has a column for each tier."""
    table = text.partition("Tier policy\n")[2].partition("\n#")[0]
    lines = [line for line in table.splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    every_kind = f"`{json.dumps(list(PAYLOADS))}`"
    return {
        f"gateway.tiers.{tier.strip('`').lower()}.{row[0].strip('`')}": (
            every_kind if cell.strip("`") == "all" else cell
        )
        for row in rows
        for tier, cell in zip(header, row, strict=True)
        if tier.isupper()
    }


def test_every_setting_is_documented_with_its_default():
    text = (DOCS / "configuration.md").read_text()
    documented = dict(re.findall(r"^\| `(\w+\.[\w.]+)` \| (none|`[^`]*`) \|", text, re.MULTILINE))
    documented |= tier_policy(text)
    assert sorted(documented) == sorted(setting_names())
    for name, written in documented.items():
        default = Settings()
        for part in name.split("."):
            default = getattr(default, part)
        value = None if written == "none" else json.loads(written.strip("`"))
        assert msgspec.json.encode(value) == msgspec.json.encode(default), name


def test_the_example_config_loads(tmp_path):
    (tmp_path / "config.toml").write_text(block("configuration.md", "toml"))
    assert load_settings(tmp_path / "config.toml").policy.human_review.projects == ("payments",)


def test_the_example_test_is_declared(tmp_path):
    (tmp_path / "config.toml").write_text(block("gateway.md", "toml"))
    assert load_settings(tmp_path / "config.toml").gateway.tests["unit"].timeout_seconds == 120


def test_the_example_intent_and_apml_are_admitted(broker):
    bob = broker.join("bob", "coder", capabilities=["python"])
    intent = json.loads(block("api.md", "json"))
    reply = broker.http("POST", "/intents", intent, token=broker.owner.token)
    assert (reply.status, reply.json["recipients"]) == (201, ["bob"])
    hooks = bob.admit_apml(block("hooks.md", "xml"), task_id=reply.json["task_id"]).items
    assert [hook.status for hook in hooks] == ["pending", "pending"]


def test_every_tool_is_documented():
    text = (DOCS / "mcp.md").read_text()
    assert [name for name in TOOLS if f"`{name}`" not in text] == []


def test_every_intent_has_its_method():
    assert [kind for kind in BODIES if not hasattr(Client, kind)] == []
