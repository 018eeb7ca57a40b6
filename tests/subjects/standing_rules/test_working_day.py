"""How many of a day's prompts remain, if `--always` is taken wherever routine work offers it."""

from collections import Counter
from itertools import cycle
from pathlib import Path

ROUTINE = ("run", "edit")


def test_a_days_routine_is_decided_once_and_nothing_far_reaching_goes_unasked(desk, story):
    lines = Path(__file__).with_name("working_day.txt").read_text(encoding="utf-8").splitlines()
    day = [line.split(" ", 1) for line in lines if not line.startswith("#")]
    agents = cycle([desk.ann, *(story.join(name, project="shop") for name in ("bob", "cat"))])
    asked = Counter()
    for (kind, what), agent in zip(day, agents, strict=False):
        prompt = (desk.edit if kind == "edit" else desk.run)(what, agent)
        assert kind in ROUTINE or prompt.status == "pending", what
        if prompt.status != "pending":
            continue
        if kind in ROUTINE and prompt.always:
            desk.owner.approve_always(prompt.approval_id)
            asked["made a rule"] += 1
        else:
            desk.owner.respond_approval(prompt.approval_id, "approved")
            asked["not plain" if kind in ROUTINE else "far-reaching"] += 1
    assert len(day) == 200
    # docs/rules.md gives these figures.
    assert asked == {"made a rule": 19, "not plain": 3, "far-reaching": 10}
