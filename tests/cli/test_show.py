"""`intentd show` takes names as well as ids, as `intentd why` does."""


def test_a_participant_with_what_it_holds(intentd, broker, bob):
    bob.accept_task(broker.owner.request_task("Fix it", to="bob").task_id)
    card = intentd("show", "@Bob")
    assert card.startswith("bob  agent")
    assert 't-1 "Fix it" assigned' in card
    assert "bob has unread items." in card
    assert intentd.json("show", "bob")["roles"] == ["coder"]


def test_a_provider_and_its_session(intentd, gate):
    gate.server()
    gate.alice.call_tool("tools", "echo")
    assert intentd("show", "tools") == intentd("provider", "show", "tools")
    assert intentd("show", "s-1") == intentd("provider", "sessions")


def test_a_misspelt_name_gets_the_nearest(intentd, bob):
    assert "Did you mean `bob`?" in intentd.fails("show", "bbo")
    assert "t-1 (task)" in intentd.fails("show", "what is this/..?")
