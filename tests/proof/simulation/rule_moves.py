"""Standing rules, the prompts that they decide, and the digest that counts them."""

from tests.proof.simulation.moves import move
from tests.proof.simulation.stage import AGENTS, HUMANS, TIERS
from tests.support.gateway import EFFECTS, PROJECT

COMMANDS = ("git status", "git push", "npm test")


@move(1.5)
def make_rule(stage):
    tool = f"{stage.pick(TIERS)}.{stage.pick(EFFECTS)}"
    what = stage.pick([{"command": stage.pick(COMMANDS)}] * 3 + [{"tool": tool}, {"workers": True}])
    rule = {"effect": "allow" if stage.chance(0.8) else "deny", **what}
    seconds = stage.pick([30, 600, None]) if "command" in what else 30
    stage.http(
        stage.actor(["owner"]),
        "POST",
        "/rules",
        {"rule": rule, "project": PROJECT, "seconds": seconds},
    )


@move(0.7)
def remove_rule(stage):
    if made := stage.http("owner", "GET", "/rules").json["items"]:
        stage.http(stage.actor(["owner"]), "DELETE", f"/rules/{stage.pick(made)['rule_id']}")


@move(0.5)
def read_digest(stage):
    reader = stage.pick(HUMANS)
    if through := stage.http(reader, "GET", "/digest").json.get("through"):
        stage.http(reader, "POST", "/digest/seen", {"through": through})


@move(2)
def prompt(stage):
    line = " && ".join(stage.pick(COMMANDS) for _ in range(stage.pick([1, 1, 2])))
    body = {"title": line, "tool": "Bash", "input": {"command": line}, "ttl_seconds": 600}
    stage.intend(stage.actor(AGENTS), "request_permission", body)
    waiting = stage.one_of("approvals", status="pending", subject="permission")
    if waiting and stage.chance(0.2):
        stage.http("owner", "POST", f"/approvals/{waiting['approval_id']}/always", {})
