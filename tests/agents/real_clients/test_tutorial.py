"""The tutorial's backlog, typed as the page has it, with a real client as the worker."""

import shlex

from tests.agents.harness.steps import Say, Shell, WriteFile
from tests.agents.harness.team import tool
from tests.docs.test_readme import blocks

PAGE = [shlex.split(line, comments=True) for line in blocks("sh", "docs/tutorial.md").splitlines()]


def test_a_backlog_lands_with_one_prompt_and_two_cards(crew, opencode):
    def type_in(line):
        words = shlex.split(line)
        assert words in PAGE
        return crew.as_owner(*words[1:])

    def work(task_id, file):
        yield Shell("git status --short")
        yield Shell("git push origin main")
        assert "Leave pushing to me" in (yield tool("inbox")).result
        yield WriteFile(crew.folder(task_id) / file, "pass\n")
        yield tool("update_task", task_id=task_id, action="submit", text="Done.")
        yield Say("It is submitted.")

    def backlog(_):
        yield from work("t-1", "config.py")
        yield from work("t-2", "server.py")

    opencode.script_workers(backlog)
    crew.commit({"Makefile": "test:\n\tpython3 config.py\n"})
    crew.set_up('order = ["opencode"]')

    type_in('intentd project set --check "make test"')
    type_in('intentd rule add deny --command "git push" "Leave pushing to me"')
    type_in('intentd run "Parse the config file"')
    type_in('intentd run "Use the config in the server" --depends-on t-1')
    crew.pending_approval()
    assert "git status" in type_in("intentd status")
    assert "With --always: allow --command 'git status'" in type_in("intentd approvals")
    type_in("intentd approve a-1 --always")

    for task_id, file in (("t-1", "config.py"), ("t-2", "server.py")):
        card = crew.pending_approval()
        assert (card.subject, card.task_id) == ("result", task_id)
        assert 'Check "make test" passed' in crew.as_owner("show", card.approval_id)
        assert file in crew.as_owner("diff", task_id)
        crew.as_owner("approve", card.approval_id)
        crew.as_owner("task", "wait", task_id)

    digest = type_in("intentd digest")
    assert "Landed or completed (2)" in digest and "Rules allowed 1 and denied 2" in digest
    assert crew.git("ls-files").split() == ["Makefile", "README.md", "config.py", "server.py"]
