"""Making rules, what they cover, and how they end."""

import pytest

from intentd.protocol.rules import Rule
from intentd.server.notifying.news import asks_for_a_decision
from intentd.text.events import headline
from intentd.text.rules import rule_words
from tests.subjects.workers.working import make_tainted
from tests.support.refusals import refused


def test_a_ruled_prompt_is_in_the_log_and_asks_nobody(desk, story):
    desk.rule("allow", command="uv run pytest")
    decided = desk.run("uv run pytest -q tests/test_cart.py")
    assert story.kinds == ["request_permission", "respond_approval"]
    assert (decided.status, decided.rules, decided.decided_by) == ("approved", ("r-1",), "owner")
    assert [entry.recipients for entry in story.events] == [(), ()]
    assert not any(map(asks_for_a_decision, story.events))
    assert [headline(each) for each in desk.owner.replay().items[-3:]] == [
        "owner adds the rule r-1: allow --command 'uv run pytest'",
        "ann needs a permission",
        "owner approves a-1, the permission, by the rule r-1",
    ]
    story.check_replay()


@pytest.mark.parametrize(
    "line",
    [
        "git status",
        "  git   'status'  -s;",
        "git status && git log -3 HEAD~1 | head -n 2\ngit status",
        "/bin/bash -lc 'git status'",
        r"""/bin/zsh -lc "git log --grep='it'\"'\"'s' && git status" """,
        """git log --grep "a\\|b" --format='%h $x `y`'""",
        "git log -- café/naïve.txt",
    ],
)
def test_a_plain_line_of_covered_commands_is_allowed(desk, line):
    for words in ("git status", "git log", "head"):
        desk.rule("allow", command=words)
    assert desk.run(line).status == "approved"


@pytest.mark.parametrize(
    "line",
    [
        *("git statusx", "git", "./git status", "git -c a=b status", "git status; rm x"),
        *("git status $(rm x)", "git status `rm x`", 'git status "$X"', "git status > x"),
        *("git status 2>&1", "X=1 git status", "git status &", "git status *", "git status ~"),
        *("git status\n\\b", "git status\rrm x", "git status # x", "(git status)", "git status &&"),
        *("./bash -c 'git status'", "bash -c 'git status' x", 'bash -c "git status $X"', ""),
        *("git status --output=x", "git status --outp x", "git status a=~/x", "git status =ls"),
        "git status " + "x" * 10_000,
    ],
)
def test_anything_else_is_asked_about(desk, line):
    desk.rule("allow", command="git status")
    assert desk.run(line).status == "pending"


@pytest.mark.parametrize(
    "line",
    [
        *("git push", "git status && git push origin main", "echo $(git push) > x", "X=1 git push"),
        *("/usr/bin/git push", "git -C . -c a=b --no-pager push", "sudo -u me git push &"),
        *("bash -lc 'cd x; git \"push\" 2>&1'", "if true; then g\\it push; fi", "git \\\npush"),
        *("timeout 5 sh -c 'git push'", "eval git push", "cat <<E\n$(git push)\nE"),
    ],
)
def test_a_deny_finds_its_command_anywhere_and_beats_an_allow(desk, line):
    desk.rule("allow", command="git")
    desk.rule("deny", "Leave pushing to me", command="git push")
    decided = desk.run(line)
    assert (decided.status, decided.text) == ("rejected", "Leave pushing to me")


def test_a_deny_passes_over_words_that_are_only_text(desk):
    desk.rule("allow", command="git commit")
    desk.rule("deny", command="git push")
    assert desk.run("git commit -m 'git push is for people'").status == "approved"


def test_a_rule_reads_the_input_and_never_the_title(desk):
    desk.rule("allow", command="ls")
    for tool, given in [
        ("Bash", {"command": "rm -r src"}),
        ("mcp__ssh__run", {"command": "ls"}),
        ("Bash", {"command": "ls", "env": {"PATH": "."}}),
        ("Bash", {"command": ["ls"]}),
        ("shell", {"command": "ls", "cwd": "/"}),
        ("bash", {"command": "ls", "workdir": ".."}),
        (None, None),
    ]:
        asked = desk.ann.request_permission("Bash: ls", tool=tool, input=given, folder=desk.folder)
        assert desk.story.approval(asked.approval_id).status == "pending", given


@pytest.mark.parametrize(
    ("line", "rules"),
    [
        ("git status --short", ["'git status'"]),
        ("npm run lint -- --fix", ["'npm run lint'"]),
        ("uv run pytest -x tests/a.py | tail -5", ["'uv run pytest'", "tail"]),
        ("cd web && npm test", ["'cd web'", "'npm test'"]),
        ("gh pr view 12", ["'gh pr view'"]),
        ("python3 -m unittest  -q", ["'python3 -m unittest -q' --exact"]),
        ("git status; rm -r build", ["'git status ; rm -r build' --exact"]),
        *(
            (line, [f"'{line}' --exact"])
            for line in (
                *("sudo ls", "env A=1 ls", "bash run.sh", "uv run python x.py", "make test"),
                *("git push origin x", "git -C x status", "git branch -a", "npm run deploy"),
                *("npm publish --dry-run", "./ship.sh -n", "docker compose -f x.yml ps", "npm run"),
                *("uv run --with x pytest", "source .venv/bin/activate", "pip install x"),
            )
        ),
        ("git status 2>&1", []),
    ],
)
def test_always_proposes_the_narrowest_useful_prefix_and_that_settles_the_line(desk, line, rules):
    asked = desk.run(line)
    assert list(map(rule_words, asked.always)) == [f"allow --command {each}" for each in rules]
    if not rules:
        with refused("wrong_state"):
            desk.owner.approve_always(asked.approval_id)
        assert desk.story.approval(asked.approval_id).status == "pending"
        return
    desk.owner.approve_always(asked.approval_id, digest=asked.digest)
    assert desk.run(line).status == "approved"


def test_exact_words_cover_no_more_words_no_other_folder_and_no_piped_input(desk):
    for words in ("rm -r build", "python3"):
        desk.rule("allow", command=words, exact=True)
    for words in ("cd", "echo"):
        desk.rule("allow", command=words)
    assert desk.run("echo hi && rm -r 'build'").status == "approved"
    for line in ("rm -r build /", "cd .. && rm -r build", "echo 'import os' | python3"):
        assert desk.run(line).status == "pending"


def test_a_new_rule_settles_what_is_pending(desk, story):
    bob = story.join("bob", project="shop")
    asked = [desk.run("git status"), desk.run("git status -s", bob), desk.run("git push")]
    made = desk.owner.approve_always(asked[0].approval_id)
    assert made.settled == ("a-1", "a-2")
    assert desk.rule("deny", "No", command="git push").settled == ("a-3",)
    assert [story.approval(each.approval_id).rules for each in asked] == [(), ("r-1",), ("r-2",)]
    assert desk.rule("allow", command="git status").rules[0].rule_id == "r-1"
    story.check_replay()


def test_a_rule_is_for_one_project_unless_everywhere(desk, story):
    other = story.join("bob", project="blog")
    desk.rule("allow", command="ls")
    assert desk.run("ls", other).status == "pending"
    assert desk.rule("allow", command="ls", everywhere=True).settled == ("a-1",)


def test_only_a_person_makes_or_removes_a_rule(desk, story):
    lead = story.join("lead", "approver", project="shop")
    made, asked = desk.rule("deny", command="ls"), desk.run("pwd")
    for agent in (desk.ann, lead):
        with refused("not_permitted"):
            desk.rule("allow", by=agent, command="pwd")
        with refused("not_permitted"):
            agent.approve_always(asked.approval_id)
        with refused("not_permitted"):
            agent.remove_rule(made.rules[0].rule_id)
        with refused("not_permitted"):
            agent.rules()


def test_a_rule_ends_when_removed_or_when_its_time_is_up(desk, story):
    desk.rule("allow", command="ls", seconds=60)
    desk.rule("allow", command="pwd")
    assert desk.run("ls; pwd").rules == ("r-1", "r-2")
    story.clock.advance(61)  # before its timer fires
    assert desk.run("ls").status == "pending"
    story.advance(0)
    desk.owner.remove_rule("r-2")
    assert (desk.owner.rules().items, desk.run("pwd").status) == ([], "pending")
    with refused("wrong_state"):
        desk.owner.remove_rule("r-2")


def test_leaving_a_sandbox_takes_a_rule_that_says_so(desk):
    desk.rule("allow", command="npm test")
    leaving = desk.run("npm test", dangerouslyDisableSandbox=True)
    of_codex = desk.prompt("shell", {"command": "npm test"}, outside_sandbox=True)
    assert (leaving.status, of_codex.status) == ("pending", "pending")
    assert leaving.always == (Rule(effect="allow", command="npm test", outside_sandbox=True),)
    assert desk.owner.approve_always(leaving.approval_id).settled == ("a-1", "a-2")


def test_a_rule_decides_a_prompt_that_would_hide_its_dialog(desk):
    desk.rule("allow", command="ls")
    assert desk.prompt("Bash", {"command": "ls"}, hides_dialog=True).status == "approved"
    with refused("wrong_state"):
        desk.prompt("Bash", {"command": "pwd"}, hides_dialog=True)


def test_an_edit_rule_covers_the_checkout_with_links_resolved_and_no_config(desk, tmp_path):
    desk.rule("allow", edit="**")
    docs = desk.folder / "docs"
    docs.mkdir()
    (docs / "out").symlink_to(tmp_path)
    (docs / "hooks").symlink_to(desk.folder / ".git/hooks")
    for path in (docs / "new/a.md", "docs/a b.md", "README.md"):
        assert desk.edit(path).status == "approved"
    for path in (
        *(docs / "out/a.md", docs / "hooks/pre-commit", tmp_path / "a.md", "../a.md", "~/a.md"),
        *(".git/config", ".GIT/config", "web/.claude/settings.json", ".mcp.json", "AGENTS.md"),
        docs / "out/../a.md",
    ):
        asked = desk.edit(path)
        assert (asked.status, asked.always) == ("pending", ()), path


def test_every_file_of_a_patch_must_be_covered_and_one_is_enough_to_deny_it(desk):
    desk.rule("allow", edit=".\\docs\\")
    desk.rule("allow", edit="src/**/*.{py,pyi}")
    desk.rule("deny", "Generated", edit="docs/api.md")

    def patch(*lines):
        return desk.prompt("apply_patch", {"command": "\n".join(lines)}).status

    assert patch("*** Add File: docs/a.md", "*** Update File: src/a.py") == "approved"
    assert patch("*** Add File: docs/a.md", " *** Update File: src/a.sh") == "pending"
    assert patch("*** Update File: docs/a.md", "*** Move to: Makefile") == "pending"
    assert patch("*** Add File: docs/a.md", "*** Delete File: Docs/API.md") == "rejected"
    moved = [{"path": "docs/a.md", "kind": {"type": "update", "move_path": "/etc/a.md"}}]
    assert desk.prompt("apply_patch", {"changes": moved}).status == "pending"


def test_taint_suspends_allow_rules_but_for_local_ones_that_say_so(desk, story):
    desk.rule("allow", command="ls")
    desk.rule("allow", edit="docs/**")
    desk.rule("deny", command="git push")
    make_tainted(story, "ann")
    command, edit = desk.run("ls"), desk.edit("docs/a.md")
    assert (command.status, command.always, edit.status) == ("pending", (), "pending")
    assert desk.run("git push").status == "rejected"
    assert edit.always == (Rule(effect="allow", edit="docs/**", even_if_tainted=True),)
    with refused("wrong_state"):
        desk.owner.approve_always(edit.approval_id)
    desk.owner.approve_always(edit.approval_id, even_if_tainted=True)
    assert desk.edit("docs/b.md").status == "approved"


def test_a_clients_other_tools_are_covered_by_name(desk):
    assert desk.prompt("WebFetch", {"url": "https://example.com"}).always == ()
    assert desk.rule("allow", tool="webfetch").settled == ("a-1",)
    asked = desk.prompt("mcp__notes__list", {})
    assert asked.always == (Rule(effect="allow", tool="mcp__notes__list"),)


@pytest.mark.parametrize(
    "typed", [" git  push ", "git push *", "git push:*", "Bash(git push:*)", "git\u00a0push\r\n"]
)
def test_a_command_may_be_typed_as_clients_spell_it(desk, typed):
    assert desk.rule("deny", command=typed).rules[0].rule.command == "git push"


@pytest.mark.parametrize(
    "fields",
    [
        *({}, {"command": " "}, {"command": "*"}, {"command": "ls", "edit": "a"}),
        *({"command": "ls | wc"}, {"command": "ls > x"}, {"command": "eval"}, {"tool": "Bash"}),
        *({"edit": "../x"}, {"edit": "/etc/**"}, {"edit": ".git/**"}, {"command": "x" * 1001}),
        *({"command": "ls", "even_if_tainted": True}, {"edit": "a", "outside_sandbox": True}),
        {"command": "psql postgres://app:s3cr3t-Pa55word@db.internal/shop"},
    ],
)
def test_a_rule_that_cannot_mean_what_it_says_is_refused(desk, fields):
    with refused("invalid_intent"):
        desk.rule("allow", **fields)
    assert desk.owner.rules().items == []


def test_trying_a_line_says_why_it_would_be_asked_about(desk):
    desk.rule("allow", command="ls")

    def tried(line, **fields):
        return desk.owner.try_rules(line, project="shop", **fields)

    assert [each.rule_id for each in tried("ls -l").rules] == ["r-1"]
    assert tried("ls && npm test").reason == "No rule allows `npm test`."
    assert "redirection" in tried("ls > x").reason
    assert "Taint" in tried("ls", tainted=True).reason
    assert desk.story.events == []


@pytest.mark.parametrize(
    ("denied", "line"),
    [
        ("git push --force", "git push origin main --force"),
        ("git push --force", "git -C . push -u origin --force main"),
        ("git push origin main", "git push -f origin main"),
        *(("rm -rf", f"rm {each} build") for each in ("-fr", "-r -f", "-v -rf", "-rfv")),
        ("kubectl --context prod", "kubectl get pods --context=prod"),
        ("docker compose down", "docker compose -f dev.yml down -v"),
        ("npm run deploy", "npm run --silent deploy"),
        ("twine upload", "uv run twine upload dist/a.whl"),
        ("twine upload", "uv -q run --with twine bash -c 'twine upload x'"),
        ("vercel", "npx -y vercel --prod"),
        ("pip install", "python3 -m pip install x"),
        ("git push", "watch -n 5 'git push'"),
    ],
)
def test_a_deny_holds_wherever_the_options_stand_and_behind_a_launcher(desk, denied, line):
    desk.rule("allow", command=line.split()[0])
    desk.rule("deny", command=denied)
    assert desk.run(line).status == "rejected"


@pytest.mark.parametrize(
    ("denied", "line"),
    [
        ("git push --force", "git push --force-with-lease"),
        ("git push --force", "git fetch --force"),
        ("git push --force", "git push -u origin main --follow-tags"),
        ("kubectl --namespace prod", "kubectl get pods -n test"),
        ("rm -rf", "rm -f a.txt"),
        ("rm -rf /", "rm -rf /tmp/x"),
        ("find -delete", "find . -depth -ls"),
        ("npm run deploy", "npm run lint -- deploy"),
        ("rm", "uv run pytest -k rm"),
    ],
)
def test_a_deny_leaves_what_is_only_like_it(desk, denied, line):
    desk.rule("allow", command=line.split()[0])
    desk.rule("deny", command=denied)
    assert desk.run(line).status == "approved"


@pytest.mark.parametrize(
    ("denied", "line"),
    [
        *(("git push --force", f"git push {x}") for x in ("-f", "-uf o", "--forc", "origin +main")),
        ("git push -f", "git -C . push origin main --force"),
        ("git commit --no-verify", "git commit -nm Done"),
        *(("rm -rf", f"rm {x} build") for x in ("-Rf", "--recursive --force", "-rfvvv")),
        ("kubectl --namespace prod", "kubectl get pods -n prod"),
        ("twine upload --repository pypi", "uv run twine upload -r pypi a.whl"),
    ],
)
def test_what_may_be_a_denied_option_in_other_words_is_left_to_the_person(desk, denied, line):
    desk.rule("allow", command=line.split()[0])
    assert desk.run(line).status == "approved"
    desk.rule("deny", command=denied)
    asked = desk.run(line)
    assert asked.status == "pending"
    assert [(each.command, each.exact) for each in asked.always] == [(line, True)]
    desk.owner.approve_always(asked.approval_id)
    assert desk.run(line).status == "approved"


def test_a_line_too_long_to_search_for_a_deny_is_not_allowed(desk):
    desk.rule("allow", command="git")
    desk.rule("deny", command="git push")
    options = " ".join(f"-{each}" for each in "abcdefghijklmnpqrstuvw")
    assert desk.run(f"git {options} log; " * 99 + "git push").status != "approved"


@pytest.mark.parametrize(
    ("harmless", "then"),
    [
        ("gcloud compute instances list", "gcloud compute instances delete web"),
        ("az storage blob list -o table", "az storage blob delete -n a"),
        ("gh pr --help", "gh pr merge 12"),
        ("docker compose -h", "docker compose down"),
        ("pnpm tsx scripts/check.ts", "pnpm tsx scripts/deploy.ts"),
        ("caffeinate python3 check.py", "caffeinate python3 deploy.py"),
        ("sbt test", "sbt test publish"),
    ],
)
def test_always_on_something_harmless_allows_no_other_job(desk, harmless, then):
    desk.owner.approve_always(desk.run(harmless).approval_id)
    assert (desk.run(harmless).status, desk.run(then).status) == ("approved", "pending")


def test_a_link_hides_neither_an_agents_config_nor_a_denied_file(desk):
    (desk.folder / "shared/claude").mkdir(parents=True)
    links = {"AGENTS.md": "shared/guide.md", ".claude": "shared/claude", "prod.toml": "shared/p"}
    for name, target in links.items():
        (desk.folder / name).symlink_to(target)
    desk.rule("allow", edit="**")
    desk.rule("deny", edit="prod.toml")
    for path in ("AGENTS.md", "shared/guide.md", ".claude/a.json", "shared/claude/a.json"):
        assert desk.edit(path).status == "pending", path
    assert desk.edit(desk.folder / "prod.toml").status == "rejected"
    assert desk.edit("shared/notes.md").status == "approved"


def test_an_approver_of_one_project_makes_rules_for_no_other(desk, story):
    dana = story.join("dana", "approver", kind="human", project="blog")
    asked = desk.run("ls")
    with refused("not_an_approver"):
        dana.respond_approval(asked.approval_id, "approved")
    for everywhere in (False, True):
        with refused("not_permitted"):
            desk.rule("allow", by=dana, everywhere=everywhere, command="ls")
    assert dana.add_rule(Rule(effect="allow", command="ls")).rules[0].project == "blog"


@pytest.mark.parametrize("how", ["role", "tokens"])
def test_what_an_approver_allowed_ends_with_their_right_to_decide(desk, story, how):
    dana = story.join("dana", "approver", kind="human")
    desk.rule("allow", by=dana, command="ls")
    desk.rule("deny", by=dana, command="pwd")
    desk.rule("allow", command="date")
    assert desk.run("ls").status == "approved"
    if how == "role":
        story.change("dana", roles=["coder"])
    else:
        desk.owner.revoke_tokens("dana")
    statuses = [desk.run(each).status for each in ("ls", "pwd", "date")]
    assert statuses == ["pending", "rejected", "approved"]
    story.check_replay()
