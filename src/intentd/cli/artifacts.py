"""`intentd task save`"""

from pathlib import Path

import click

from intentd.cli import parameters as p
from intentd.cli.context import Invocation, speaks
from intentd.client import ClientError
from intentd.protocol import views
from intentd.text.quoting import visible
from intentd.text.tasks import artifact_line

_SHORTEST_HASH = 6


@click.command()
@click.argument("task_id", metavar="TASK", type=p.TASK)
@click.argument("name", required=False)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path, readable=False),
    help="A new file, or a folder. Default: its own name, here.",
)
@speaks
def save(session: Invocation, task_id: str, name: str | None, output: Path | None) -> None:
    """Save an artifact that a host put on a task. No file is overwritten.

    NAME is its name, or the start of its hash. Of several with one name, the newest is saved.
    """
    client = session.client()
    task = client.task(task_id)
    artifact = _chosen(task, name)
    if output is None or output.is_dir():
        # The host chose the name, and a dotfile can be run unasked.
        if name is None or artifact.name.startswith(".") or visible(artifact.name) != artifact.name:
            raise click.UsageError(
                f"That is {artifact_line(artifact)}. "
                + ("Give its name, or" if name is None else "For a name like that,")
                + " choose the file with --output."
            )
        output = (output or Path()) / Path(artifact.name).name
    data = client.artifact(task.task_id, artifact.sha256)
    with output.open("xb") as file:
        file.write(data)
    session.emit(
        {"path": str(output.absolute()), "artifact": artifact},
        f"Saved {artifact_line(artifact)} as {visible(str(output))}.",
    )


def _chosen(task: views.Task, name: str | None) -> views.Artifact:
    if name is None and len(task.artifacts) == 1:
        return task.artifacts[0]
    wanted = (name or "").strip()
    for each in reversed(task.artifacts):
        by_hash = len(wanted) >= _SHORTEST_HASH and each.sha256.startswith(wanted.lower())
        if by_hash or each.name == wanted:
            return each
    there = "".join(f"\n  {artifact_line(each)}" for each in task.artifacts)
    raise ClientError(
        f"Name one of the artifacts of {task.task_id}:{there}"
        if there
        else f"{task.task_id} has no artifacts."
    )
