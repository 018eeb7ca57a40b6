"""All that the runner ever says to a worker. What people and agents wrote is fetched by tool."""

from intentd.protocol.workers import Prompt

_HOW = (
    "Work only in this folder, which is a git worktree of your own; you need not commit. "
    "When the task is done, call the intentd tool `update_task` with task_id={task} and "
    "action=submit, and say what you did. Nobody reads this conversation, so if you need an "
    "answer, "
    "call the intentd tool `ask` and end your turn."
)
_READ = "Read it with the intentd tool `show` (id={task})"

_TEXTS: dict[Prompt, str] = {
    "begin": (
        f"You are a worker that intentd started for the task {{task}}. {_READ}, and do it. {_HOW}"
    ),
    "take_over": (
        f"You are a worker that intentd started to take over the task {{task}}. {_READ}: that "
        "gives "
        "its thread, the files changed so far and your predecessor's last words. Their work is in "
        f"this folder, perhaps half done. Check it, and finish it. {_HOW}"
    ),
    "go_on": (
        "Your work on {task} was interrupted. Your edits are still here, but your last command may "
        f"not have finished. Read any news with the intentd tool `inbox`, and go on. {_HOW}"
    ),
    "news": "There is news on {task}. Read it with the intentd tool `inbox`, and act on it.",
    "nudge": (
        "Your turn ended, but {task} is not submitted and you have asked nothing. Read any news "
        f"with the intentd tool `inbox`, and go on. {_HOW}"
    ),
}


def text_for(prompt: Prompt, task_id: str) -> str:
    text = _TEXTS[prompt].format(task=task_id)
    return f"{text} (This is an automatic message, not the user speaking.)"
