"""What pressing Tab offers for each kind of argument, with a word about each choice."""

from intentd.client import Client

Choices = dict[str, str]


def tasks(client: Client) -> Choices:
    return {each.task_id: each.title for each in client.tasks(status="active").items}


def approvals(client: Client) -> Choices:
    return {each.approval_id: each.title for each in client.approvals(status="pending").items}


def hooks(client: Client) -> Choices:
    return {each.hook_id: each.kind for each in client.hooks(status="active").items}


def people(client: Client) -> Choices:
    return {each.participant_id: " ".join(each.roles) for each in client.participants().items}


def providers(client: Client) -> Choices:
    return {each.provider_id: each.state for each in client.providers().items}


def requests(client: Client) -> Choices:
    found = client.requests(order="newest").items
    return {each.delegation_id: f"{each.tool or each.kind} {each.status}" for each in found}


def evidence(client: Client) -> Choices:
    return {each.evidence_id: each.reason for each in client.list_evidence(status="held").items}


def targets(client: Client) -> Choices:
    named = people(client)
    roles = {f"role:{role}": "" for held in named.values() for role in held.split()}
    return named | {f"@{name}": held for name, held in named.items()} | roles | {"all": ""}
