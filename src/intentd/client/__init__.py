"""The Python client, put together from one part for each subject."""

import sys

from intentd import NEEDS_WSL

if sys.platform == "win32":
    raise ImportError(NEEDS_WSL)

from intentd.client.administration import AdministrationClient
from intentd.client.changes import ChangeClient
from intentd.client.collaboration import CollaborationClient
from intentd.client.digest import DigestClient
from intentd.client.errors import ClientError, Unreachable
from intentd.client.gateway import GatewayClient
from intentd.client.hooks import HookClient
from intentd.client.host import Host, HostSession
from intentd.client.phone import PhoneClient
from intentd.client.pruning import PruningClient
from intentd.client.reading import every
from intentd.client.rules import RuleClient
from intentd.client.windows import WindowClient
from intentd.client.workers import WorkerClient
from intentd.protocol.intents import Audience
from intentd.protocol.problems import Refusal
from intentd.protocol.rules import Rule

__all__ = [
    "Audience",
    "Client",
    "ClientError",
    "Host",
    "HostSession",
    "Refusal",
    "Rule",
    "Unreachable",
    "every",
]


class Client(
    CollaborationClient,
    WorkerClient,
    ChangeClient,
    RuleClient,
    DigestClient,
    WindowClient,
    HookClient,
    PhoneClient,
    GatewayClient,
    PruningClient,
    AdministrationClient,
):
    """One participant's connection to a broker.

    Start from `Client.join(name)`, `Client.named(name)`, `Client.owner()` or `Client(token)`.
    A refusal is raised as `Refusal`, and a broker that does not answer as `Unreachable`.
    """
