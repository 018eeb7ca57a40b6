"""Standing rules and questions, from the command line."""

import shlex

from tests.support.git import new_repository


def test_a_rule_is_made_from_a_card_listed_tried_and_removed(intentd, owner, broker, tmp_path):
    intentd.folder = new_repository(tmp_path / "shop")
    ann = broker.join("ann", project="shop")
    for line in ("npm run lint", "npm run lint -- --fix", "npm run lint -- web", "git push"):
        ann.request_permission(line, tool="Bash", input={"command": line}, folder=intentd.folder)
    assert "With --always: allow --command 'npm run lint'" in owner("approvals")
    assert "not_permitted" in intentd.fails("approve", "a-1", "--always")

    assert owner("approve", "a-1", "a-2", "--always").splitlines() == [
        "a-1 is approved.",
        "Rule r-1: allow --command 'npm run lint' (for owner's agents in shop)",
        "That settles a-2, a-3.",
        "a-2 is approved by owner (human), by the rule r-1.",
    ]
    assert "settles a-4" in owner("rule", "add", "deny", "--command", "git push", "Leave it to me")
    assert "Leave it to me" in owner("rule", "list")
    assert owner("rule", "test", "ls && git push").startswith("Denied.")
    assert "No rule allows `ls -l`" in owner("rule", "test", "ls", "-l")
    assert owner("rule", "remove", "1", "r-2").count("has ended") == 2
    assert owner("rule", "list").startswith("No rules.")


def test_a_mistyped_rule_makes_no_wider_one(intentd, owner, broker, tmp_path):
    add = ("--as", "owner", "rule", "add", "allow")
    assert "--everywhere" in intentd.fails(*add, "--command", "ls")
    intentd.folder = new_repository(tmp_path / "shop")
    assert "quotes" in intentd.fails(*add, "--command", "git", "status", code=2)
    assert "--exact" in intentd.fails(*add, "--command", "ls | wc")
    assert "not_permitted" in intentd.fails(*add[2:], "--command", "ls")
    assert "allow --edit 'docs/**'" in intentd(
        *add, "--edit", f"{intentd.folder}/docs/**", "--for", "8h"
    )
    [made] = broker.owner.rules().items
    assert (made.expires_at - made.created_at).total_seconds() == 8 * 3600


def test_a_question_is_answered_by_number_or_in_words(intentd, owner, broker):
    intentd("join", "ann")
    choices = ("--choice", "Red", "--choice", "Dark blue", "--choice", "Green")
    for more in ((), ("--multiple",), ()):
        intentd("--as", "ann", "ask", "Which colour?", *choices, *more)
    assert "2. Dark blue" in owner("approvals")
    assert "needs an answer" in intentd.fails("--as", "owner", "approve", "a-1")
    owner("answer", "a-1", "dark", "blue")
    owner("answer", "2", "1,", "3")
    owner("answer", "a-3", "Neither,", "thanks")
    assert [broker.owner.approval(f"a-{n}").answers for n in (1, 2, 3)] == [
        (("Dark blue",),),
        (("Red", "Green"),),
        (("Neither, thanks",),),
    ]


def test_the_digest_fits_a_screen_and_its_suggestion_can_be_pasted(intentd, owner, broker):
    ann = broker.join("ann", project="my shop")
    for _ in range(30):
        task = broker.owner.request_task("Mend \x1b[2Jit", to="ann").task_id
        ann.accept_task(task)
        ann.report_usage(input_tokens=1000, cost_usd=0.5)
        broker.owner.respond_approval(ann.submit_result(task).approval_id, "approved")
        ann.request_permission("Bash: npm test", tool="Bash", input={"command": "npm test"})
    lines = owner("digest").splitlines()
    assert len(lines) <= 40
    assert {"Needs you (30)", "Landed or completed (30)", "Spent 30,000 tokens, $15.00"} < set(
        lines
    )
    assert "\x1b" not in "".join(lines)
    assert lines[-1].startswith("  30 prompts")
    owner(*shlex.split(lines[-1].partition("intentd ")[2]))
    assert {"Nothing needs you.", "Rules allowed 30 and denied 0"} < set(
        owner("digest").split("\n")
    )


def test_a_rules_id_can_be_shown_and_followed_back_after_its_end(intentd, owner):
    owner("rule", "add", "deny", "--command", "git push", "Leave it", "--everywhere")
    assert "deny --command 'git push'" in owner("show", "r-1") and "Leave it" in owner(
        "show", "R-1"
    )
    owner("rule", "remove", "r-1")
    assert "intentd why r-1" in intentd.fails("show", "r-1")
    assert "git push" in owner("why", "r-1")


def test_a_rule_without_its_option_is_told_which_to_use(intentd):
    assert "--command 'git log'" in intentd.fails("rule", "add", "allow", "git", "log", code=2)


def test_a_deny_that_would_not_mean_what_was_typed_is_refused(intentd, owner, broker, tmp_path):
    intentd.folder = new_repository(tmp_path / "shop")
    (intentd.folder / "b.lock").touch()
    add = ("--as", "owner", "rule", "add", "deny")
    assert "quotes" in intentd.fails(*add, "--command", "git", "push", code=2)
    assert "quotes" in intentd.fails(*add, "--edit", "a.lock", "b.lock", code=2)
    assert "whole words" in intentd.fails(*add, "--command", "npm run deploy*")
    assert "Did you mean shop?" in intentd.fails(*add, "--command", "ls", "--project", "shpo")
    assert broker.owner.rules().items == []
    broker.join("ann", project="blog")
    intentd(*add, "--command", "sudo", "Ask", "me", "--project", "Blog")
    intentd(*add, "--command", "git push", "leave", "it", "--project", "shop")
    assert "be asked" in owner("rule", "test", "git", "commit", "-m", "fix; git push")


def test_a_path_typed_in_a_subfolder_names_the_file_there(intentd, broker, tmp_path):
    root = new_repository(tmp_path / "shop")
    for each in ("src/made", "docs"):
        (root / each).mkdir(parents=True)
    intentd.folder = root / "src"
    for typed in ("./gen.py", "made/**", "../docs/api.md", "docs/**"):
        intentd("--as", "owner", "rule", "add", "deny", "--edit", typed)
    assert [each.rule.edit for each in broker.owner.rules().items] == [
        *("src/gen.py", "src/made/**", "docs/api.md", "docs/**")
    ]


def test_always_refuses_an_id_that_is_blank_or_too_long(broker):
    for typed in ("%20", "a" * 100):
        reply = broker.http("POST", f"/approvals/{typed}/always", {}, token=broker.owner.token)
        assert (reply.status, reply.json["code"]) == (422, "invalid_intent")


def test_a_trial_says_why_an_option_like_a_denied_one_is_asked_about(intentd, owner, tmp_path):
    intentd.folder = new_repository(tmp_path / "shop")
    owner("rule", "add", "allow", "--command", "git push")
    owner("rule", "add", "deny", "--command", "git push --force")
    assert "another name for one that a rule denies" in owner("rule", "test", "git push -f")
