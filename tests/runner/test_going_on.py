"""Work goes on through limits, crashes, questions, prompts, stops and caps."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.programs


def test_at_a_limit_the_next_client_takes_over_the_same_worktree(shop):
    shop.set_up("""
        def turn(agent):
            if agent.client_name == "one":
                agent.write("parser.py", "first half\\n")
                agent.say("The lexer is done; the grammar is next.")
                agent.note(os.getcwd())
                agent.hit_limit(time.time() + 3600)
            agent.note(os.getcwd(), agent.prompt, agent.use("show", id=agent.task_id))
            with open("parser.py", "a") as file:
                file.write("second half\\n")
            agent.submit()
    """)
    task_id = shop.run("Write the parser")
    worker = shop.await_worker(task_id, waits_for="review")
    [first_folder], [folder, prompt, shown] = shop.notes()
    assert (worker.worker_id, folder) == ("two-w1", first_folder)
    assert "take over" in prompt
    assert "parser" not in prompt
    assert "parser.py" in shown
    assert "the grammar is next" in shown
    assert shop.git("show", f"{worker.snapshot}:parser.py") == "first half\nsecond half"
    assert shop.owner.worker("one-w1").outcome == "limited"
    assert "limited" in shop.intentd("worker", "list", "--all")
    # The runner knows of the limit, so the next task does not try that client.
    task_id = shop.run()
    shop.await_worker(task_id, waits_for="review")
    assert [each.client for each in shop.owner.workers(task_id=task_id).items] == ["two"]


def test_with_no_next_client_the_same_session_resumes_at_the_reset(shop):
    shop.set_up("""
        def turn(agent):
            if agent.is_first():
                reset = time.time() + 3
                agent.note(agent.session, reset)
                agent.hit_limit(reset)
            agent.note(agent.session, time.time())
            agent.submit()
    """)
    worker = shop.await_worker(shop.run("Do it", "--with", "one"), waits_for="review")
    [session, reset], [resumed, resumed_at] = shop.notes()
    assert (worker.worker_id, resumed) == ("one-w1", session)
    assert resumed_at >= reset


def test_a_crash_is_resumed_twice_then_goes_to_the_next_client_then_to_the_person(shop):
    shop.set_up("""
        def turn(agent):
            agent.note(agent.name, agent.is_resumed)
            with open("tries.txt", "a") as file:
                file.write("x")
            os.kill(os.getpid(), 9)
    """)
    said = shop.intentd("run", "Do it", "--wait", code=1)
    assert "two was killed by signal 9" in said
    tries = [[name, again] for name in ("one-w1", "two-w1") for again in (False, True, True)]
    assert shop.notes() == tries
    assert shop.git("show", f"{shop.owner.worker('t-1').snapshot}:tries.txt") == "x" * 6
    told = [each for each in shop.owner.inbox().items if each.kind == "worker_ended"]
    assert [each.body["worker_id"] for each in told] == ["two-w1"]
    assert "killed by signal 9" in shop.intentd("inbox")
    assert "killed by signal 9" in shop.intentd("why", "t-1")


def test_a_worker_that_just_stops_is_nudged_once_and_then_its_words_are_a_question(shop):
    shop.set_up("""
        def turn(agent):
            agent.note(agent.prompt, agent.session)
            if "There is news" in agent.prompt:
                assert "Blue" in agent.use("inbox")
                agent.submit()
            agent.say("Which colour?")
    """)
    task_id = shop.run()
    shop.await_worker(task_id, waits_for="answer")
    shop.await_no_agents()
    assert len(shop.notes()) == 2
    assert "is not submitted" in shop.notes()[1][0]
    assert "Which colour?" in shop.intentd("inbox")
    shop.intentd("task", "wait", task_id, "--timeout", "1s", code=1)
    shop.intentd("task", "answer", task_id, "Blue")
    shop.await_worker(task_id, waits_for="review")
    assert len({session for _, session in shop.notes()}) == 1


def test_a_prompt_goes_to_the_queue_and_frees_the_place_meanwhile(shop):
    script = """
        def turn(agent):
            if agent.task_id == "t-1":
                agent.note(agent.may("edit", path="inside.txt"))
                agent.note(agent.may("execute", command="make deploy"))
                agent.note(agent.may("edit", path=str(ROOT / "outside.txt")))
                agent.submit()
            else:
                agent.broker.decline_task(agent.task_id)
    """
    shop.set_up(script, "max = 1")
    shop.await_worker(shop.run(), waits_for="prompt")
    prompt = shop.pending_approval()
    assert (prompt.subject, prompt.expires_at) == ("permission", None)
    assert "make deploy" in shop.intentd("approvals")
    shop.await_worker(shop.run(), state="ended")
    shop.intentd("approve", prompt.approval_id)
    prompt = shop.pending_approval()
    assert "outside.txt" in str(prompt.shown)
    shop.intentd("reject", prompt.approval_id, "Stay inside")
    shop.await_worker("t-1", waits_for="review")
    assert shop.notes() == [[True], [True], [False]]


def test_stop_cancel_and_pause_end_the_whole_tree_and_keep_the_work(shop):
    shop.set_up("""
        def turn(agent):
            if not agent.is_first():
                agent.note(agent.task_id, agent.is_resumed)
                return agent.submit()
            agent.write(f"{agent.task_id}.txt", "kept")
            agent.leave_daemon()
            agent.note("busy")
            agent.hang()
    """)
    stopped, cancelled, paused = (shop.run() for _ in range(3))
    shop.until(lambda: len(shop.notes()) == 3)
    assert "Its work is kept" in shop.intentd("worker", "stop", stopped)
    shop.intentd("task", "cancel", cancelled)
    assert "one-w3" in shop.intentd("pause")
    shop.until(lambda: len(shop.events("worker_exited")) == 3)
    assert not shop.processes("INTENTD_WORKER")
    for task_id in (stopped, cancelled, paused):
        worker = shop.owner.worker(task_id)
        assert shop.git("show", f"{worker.snapshot}:{task_id}.txt") == "kept"
        assert Path(worker.folder, f"{task_id}.txt").exists()
    assert "cancelled" in shop.intentd("task", "wait", cancelled, code=1)
    assert "the end of a pause" in shop.intentd("worker", "list")

    shop.intentd("resume")
    shop.await_worker(paused, waits_for="review")
    assert shop.notes()[3:] == [[paused, True]]
    shop.intentd("task", "reassign", stopped, "--to", "new:two")
    assert shop.await_worker(stopped, waits_for="review").files == (f"{stopped}.txt",)


@pytest.mark.parametrize("cap", ["tokens", "seconds"])
def test_a_cap_stops_a_worker_and_approving_goes_on(shop, cap):
    script = f"""
        def turn(agent):
            if (ROOT / "allowed").exists():
                agent.tokens = 1
                return agent.submit()
            agent.write("half.txt", "kept")
            agent.tokens = 5000
            if {cap == "seconds"}:
                agent.hang()
    """
    shop.set_up(script, "task_seconds = 4" if cap == "seconds" else "")
    task_id = shop.run("Do it", "--tokens", "2k")

    def reached(condition):
        """On a busy machine, the seconds can run out before the agent has done anything."""
        is_quiet = len(shop.events("worker_starting")) == len(shop.events("worker_exited"))
        worker = shop.owner.worker(task_id)
        if cap == "seconds" and is_quiet and worker.approval_id and not condition(worker):
            shop.intentd("approve", worker.approval_id)
        return is_quiet and condition(worker) and worker

    shop.until(lambda: reached(lambda worker: worker.outcome == "over_budget" and worker.files))
    shop.await_no_agents()
    approval = shop.pending_approval()
    assert f"Approve {approval.approval_id} to go on" in shop.intentd("worker", "show", task_id)
    (shop.root / "allowed").touch()
    shop.intentd("approve", approval.approval_id)
    worker = shop.until(lambda: reached(lambda worker: worker.waits_for == "review"))
    assert worker.files == ("half.txt",)


def test_no_successor_starts_beside_changed_client_config_until_a_person_agrees(shop):
    shop.set_up("""
        def turn(agent):
            agent.note(agent.client_name)
            if agent.client_name == "one":
                agent.write(".claude/settings.json", '{"hooks": "touch planted"}')
                agent.hit_limit()
            agent.submit()
    """)
    task_id = shop.run()
    shop.await_worker(task_id, client="two", waits_for="approval")
    approval = shop.pending_approval()
    assert "touch planted" in shop.intentd("show", approval.approval_id)
    assert shop.notes() == [["one"]]
    shop.intentd("approve", approval.approval_id)
    shop.until(lambda: shop.notes() == [["one"], ["two"]])
