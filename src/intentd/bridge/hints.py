"""The broker's hints are for any client. A model is also told which tool does each thing."""

import re

# What a hint advises, and the call that does it.
CALLS = {
    "request a (new )?task": "request_task",
    "accept it": "update_task action=accept",
    "decline (it|the task)": "update_task action=decline",
    "^reassign the task": "update_task action=reassign",
    "(without it, cancel it|cancel the task)": "update_task action=cancel",
    "submit it": "update_task action=submit",
    "a message": "send_message",
    r"ask \S+ to release it": "send_message",
    "read the (task|approval)": "show",
    "your status": "status",
    "wait for the decision": "approval action=wait",
    "a new approval": "approval action=request",
    "reject it": "approval action=respond",
    "release some": "paths action=release",
    "schedule a new hook": "hook",
    "cancel (one|another hook)": "hook action=cancel",
}


def with_tools(hint: str) -> str:
    calls = (call for advice, call in CALLS.items() if re.search(advice, hint, re.IGNORECASE))
    named = ", or ".join(dict.fromkeys(calls))
    return f"{hint} Use {named}." if named else hint
