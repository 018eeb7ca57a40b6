"""What a window's adapter says to the broker, with no agent client behind it."""

MINUTE, HOUR = 60, 3600


def open_window(broker, name, project="app"):
    window = broker.join(name, "coder", project=project, client="claude-code")
    window.signal("session_started")
    return window


def is_woken(window):
    """Asking counts as the nudge, if there is one."""
    return window.await_wake(0) is not None


def read_inbox(window):
    items = window.inbox(limit=1000).items
    window.signal("inbox_shown", event_id=items[-1].event_id)
    return items


def take_turn(window):
    """If the window is woken, it reads its inbox and rests again."""
    if not is_woken(window):
        return False
    window.signal("turn_started")
    read_inbox(window)
    assert window.signal("turn_ended").notice is None
    return True


def receipt(broker, sent):
    [event] = (e for e in broker.owner.thread(sent.thread_id).items if e.event_id == sent.event_id)
    [state] = event.receipts.values()
    return state


def report(broker, name):
    [found] = (each for each in broker.owner.status().windows if each.participant_id == name)
    return found
