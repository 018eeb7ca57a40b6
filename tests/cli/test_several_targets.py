def test_send_takes_every_leading_target_and_end_thread_every_id(broker, owner, bob):
    cat = broker.join("cat", "tester")
    owner("send", "@bob", "role:tester", "ask", "@ann")
    owner("send", "@bob", "@cat")

    assert [item.body["text"] for item in cat.inbox().items] == ["ask @ann"]
    assert [item.body["text"] for item in bob.inbox().items] == ["ask @ann", "@cat"]
    assert owner("end-thread", "th-1", "th-2") == "th-1 has ended.\nth-2 has ended.\n"
