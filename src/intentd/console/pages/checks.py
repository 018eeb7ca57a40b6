"""The checks that a project's changes must pass."""

from intentd.console.visit import Page, Visit
from intentd.protocol.changes import ProjectQuery
from intentd.subjects.changes.routes import read_project


async def show(visit: Visit) -> Page:
    found = await read_project(visit.broker, visit.reader, visit.query(ProjectQuery, "project"))
    return Page("checks", {"project": found})
