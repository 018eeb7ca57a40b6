"""`config.toml`: what can be set, and reading it."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Meta, field

from intentd.paths import require_file
from intentd.protocol.decoding import choices_of
from intentd.protocol.gateway import Effect, PrivateClass, QueryName, RequestKind, Tier
from intentd.protocol.hooks import HOOK_KINDS
from intentd.protocol.intents import YEAR_SECONDS, Assignment, Priority, Seconds, Strict, TokenCap
from intentd.protocol.names import (
    ANY_CLIENT,
    OWNER,
    WORKER_CLIENTS,
    Labels,
    Line,
    fold_all,
    nearest,
    worker_client,
)
from intentd.protocol.phone import server_url
from intentd.zones import machine_zone, zone_named


class SettingsError(Exception):
    pass


class HumanReview(Strict, kw_only=True):
    """A result needs a human's review when any of these holds."""

    always: bool = False
    projects: tuple[Line, ...] = ()
    roles: Labels = ()
    priorities: tuple[Priority, ...] = ()

    def __post_init__(self) -> None:
        self.roles = fold_all(self.roles)
        self.projects = tuple(name.strip().casefold() for name in self.projects)


class Policy(Strict, kw_only=True):
    assignment: Assignment = "first"
    lease_seconds: Seconds | None = None
    stale_seconds: Seconds = 30 * 60
    approval_ttl_seconds: Seconds = 24 * 3600
    permission_ttl_seconds: Seconds = 3600
    reservation_ttl_seconds: Seconds = 3600
    retire_seconds: Seconds = 4 * 3600
    accept_roles: Labels = ()
    approve_roles: Labels = ()
    human_review: HumanReview = field(default_factory=HumanReview)

    def __post_init__(self) -> None:
        self.accept_roles = fold_all(self.accept_roles)
        self.approve_roles = fold_all(self.approve_roles)


class Limits(Strict, kw_only=True):
    intent_bytes: Annotated[int, Meta(ge=1024, le=16 * 1024 * 1024)] = 256 * 1024
    nesting: Annotated[int, Meta(ge=4, le=200)] = 32
    intents_per_second: Annotated[float, Meta(ge=0, le=1e9)] = 200
    intents_burst: Annotated[int, Meta(ge=1)] | None = None


class ServerSettings(Strict, kw_only=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    public_url: str | None = None
    tls_certificate: str | None = None
    tls_key: str | None = None
    behind_proxy: bool = False
    max_connections: Annotated[int, Meta(ge=8, le=1_000_000)] = 4096
    drain_seconds: Annotated[float, Meta(ge=0, le=10)] = 0
    log_format: Literal["text", "json"] = "text"


class WakeSettings(Strict, kw_only=True):
    max_chain: Annotated[int, Meta(ge=0)] = 8
    max_per_hour: Annotated[int, Meta(ge=1, le=3600)] = 30
    offer_seconds: Seconds = 45
    overdue_seconds: Seconds = 5 * 60
    resume_closed: bool = False


class HookSettings(Strict, kw_only=True):
    daily_tokens: Annotated[int, Meta(ge=0, le=10**15)] = 200_000
    min_spacing_seconds: Annotated[float, Meta(ge=0, le=YEAR_SECONDS)] = 60
    max_pending: Annotated[int, Meta(ge=0)] = 200
    horizon_days: Annotated[int, Meta(ge=1, le=3660)] = 366
    ack_seconds: Seconds = 3600
    approval_kinds: Labels = ()
    timezone: Line | None = None

    def __post_init__(self) -> None:
        self.approval_kinds = fold_all(self.approval_kinds)
        if unknown := [kind for kind in self.approval_kinds if kind not in HOOK_KINDS]:
            raise ValueError(f"`approval_kinds` has {unknown[0]!r}; kinds: {', '.join(HOOK_KINDS)}")
        self.timezone = self.timezone and zone_named(self.timezone).key

    @property
    def zone(self) -> ZoneInfo:
        """The broker's zone: that of budgets' days, and of times that name none."""
        return zone_named(self.timezone) if self.timezone else machine_zone()


class WorkerProgram(Strict, kw_only=True):
    acp: Annotated[tuple[Annotated[str, Meta(pattern=r"^[^\x00]*$")], ...], Meta(min_length=1)]


class WorkerSettings(Strict, kw_only=True):
    max: Annotated[int, Meta(ge=1, le=1000)] = 3
    order: Labels = ()
    task_tokens: TokenCap = 2_000_000
    daily_tokens: Annotated[int, Meta(ge=0, le=10**15)] = 10_000_000
    task_seconds: Seconds = 7200
    quiet_seconds: Seconds = 900
    pass_env: tuple[Line, ...] = ()
    clients: dict[str, WorkerProgram] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.order = tuple(dict.fromkeys(map(worker_client, self.order)))
        self.clients = {worker_client(name): each for name, each in self.clients.items()}
        self.pass_env = tuple(name.strip().removeprefix("$") for name in self.pass_env)
        if ANY_CLIENT in self.clients:
            raise ValueError(f"`{ANY_CLIENT}` cannot be a client's name")
        if any("=" in name for name in self.pass_env):
            raise ValueError("`pass_env` takes the names of variables, and no values")
        if unknown := [name for name in self.order if name not in self.known]:
            raise ValueError(f"`order` has {unknown[0]!r}; clients: {', '.join(self.known)}")

    @property
    def known(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*WORKER_CLIENTS, *self.clients)))


class Webhook(Strict, kw_only=True):
    url: str
    format: Literal["json", "text"] = "json"
    headers: dict[Line, str] = field(default_factory=dict)
    people: Labels = ()

    def __post_init__(self) -> None:
        self.url, self.people = self.url.strip(), fold_all(self.people)
        if not re.match(r"https?://[^/\s]", self.url, re.IGNORECASE):
            raise ValueError("a webhook's `url` must begin with http:// or https://")


class Chat(Strict, kw_only=True):
    """Its notices quote what is asked, so an invited person's are sent only if they are named."""

    url: str
    people: Labels = (OWNER,)

    def __post_init__(self) -> None:
        self.url, self.people = self.url.strip(), fold_all(self.people)
        if not re.match(r"[a-z][a-z0-9]*://\S", self.url, re.IGNORECASE):
            raise ValueError("an Apprise URL begins with its service, such as slack://")


class Notifications(Strict, kw_only=True):
    desktop: bool = True
    delay_seconds: Annotated[float, Meta(ge=0, le=24 * 3600)] = 5
    webhooks: tuple[Webhook, ...] = ()
    apprise: str | tuple[str | Chat, ...] = ()
    phone_servers: tuple[str, ...] = ("https://ntfy.sh",)

    def __post_init__(self) -> None:
        self.apprise = self.chats
        self.phone_servers = tuple(map(server_url, self.phone_servers))

    @property
    def chats(self) -> tuple[Chat, ...]:
        listed = (self.apprise,) if isinstance(self.apprise, str) else self.apprise
        return tuple(Chat(url=each) if isinstance(each, str) else each for each in listed)


class TierPolicy(Strict, kw_only=True):
    approve_effects: tuple[Effect, ...] = ("EXTERNAL_SIDE_EFFECT",)
    approve_classes: tuple[PrivateClass, ...] = ()
    request_kinds: tuple[RequestKind, ...] = get_args(RequestKind)
    queries: tuple[QueryName, ...] = get_args(QueryName)
    on_drift: Literal["pause", "close"] = "pause"
    violations_per_hour: Annotated[int, Meta(ge=1, le=1000)] = 20
    approval_ttl_seconds: Seconds = 15 * 60
    session_seconds: Seconds = 12 * 3600


class ReviewedPolicy(TierPolicy, kw_only=True):
    approve_effects: tuple[Effect, ...] = ("LOCAL_SIDE_EFFECT", "EXTERNAL_SIDE_EFFECT")
    approve_classes: tuple[PrivateClass, ...] = ("USER_PRIVATE", "ORG_PRIVATE")
    queries: tuple[QueryName, ...] = ("tasks", "task", "participants")
    violations_per_hour: Annotated[int, Meta(ge=1, le=1000)] = 5


class OrgPolicy(TierPolicy, kw_only=True):
    approve_classes: tuple[PrivateClass, ...] = ("USER_PRIVATE",)
    on_drift: Literal["pause", "close"] = "close"
    violations_per_hour: Annotated[int, Meta(ge=1, le=1000)] = 10


class Tiers(Strict, kw_only=True):
    controlled_local: TierPolicy = field(default_factory=TierPolicy)
    user_added_reviewed: ReviewedPolicy = field(default_factory=ReviewedPolicy)
    org_managed: OrgPolicy = field(default_factory=OrgPolicy)

    def of(self, tier: Tier) -> TierPolicy:
        """A blocked provider has no policy of its own, since nothing of it passes."""
        return self.user_added_reviewed if tier == "BLOCKED" else getattr(self, tier.lower())


class DeclaredTest(Strict, kw_only=True):
    command: Annotated[tuple[str, ...], Meta(min_length=1)]
    folder: str | None = None
    readable: tuple[str, ...] = ()
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 300
    memory_mb: Annotated[int, Meta(ge=16)] = 2048


class GatewaySettings(Strict, kw_only=True):
    max_bytes: Annotated[int, Meta(ge=1024, le=64 * 1024 * 1024)] = 32 * 1024 * 1024
    start_seconds: Seconds = 60
    quiet_seconds: Seconds = 1800
    call_seconds: Seconds = 3600
    check_seconds: Seconds = 20
    stream_seconds: Seconds = 30
    tiers: Tiers = field(default_factory=Tiers)
    tests: dict[str, DeclaredTest] = field(default_factory=dict)


class Settings(Strict, kw_only=True):
    policy: Policy = field(default_factory=Policy)
    limits: Limits = field(default_factory=Limits)
    server: ServerSettings = field(default_factory=ServerSettings)
    hooks: HookSettings = field(default_factory=HookSettings)
    wake: WakeSettings = field(default_factory=WakeSettings)
    workers: WorkerSettings = field(default_factory=WorkerSettings)
    notifications: Notifications = field(default_factory=Notifications)
    gateway: GatewaySettings = field(default_factory=GatewaySettings)


def load_settings(path: Path) -> Settings:
    try:
        require_file(path)
        # "-sig" drops the byte order mark that Windows editors write.
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        _check_names(document, Settings, "")
        return msgspec.convert(document, Settings)
    except FileNotFoundError:
        return Settings()
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except OSError as error:
        raise SettingsError(f"{error.filename or path}: {error.strerror}.") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise SettingsError(f"{path}: {re.sub(r'`[$][.]?', '`', str(error))}") from None


def setting_names(section: type[Strict] = Settings, prefix: str = "") -> list[str]:
    """Every setting, as `section.name`."""
    names = []
    for each in msgspec.structs.fields(section):
        if _is_section(each.type):
            names += setting_names(each.type, f"{prefix}{each.name}.")
        else:
            names.append(prefix + each.name)
    return names


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Strict)


def _check_names(table: dict[str, Any], section: type[Strict], prefix: str) -> None:
    known = {each.name: each.type for each in msgspec.structs.fields(section)}
    if section is Tiers:  # everywhere else, tiers are written in capitals
        table.update({name.lower(): table.pop(name) for name in list(table)})
    for name, value in table.items():
        if name not in known:
            near = nearest(prefix + name, [prefix + each for each in known] + setting_names())
            suggestion = f"; did you mean `{near}`?" if near else ""
            raise ValueError(f"unknown setting `{prefix}{name}`{suggestion}")
        if isinstance(value, dict) and _is_section(known[name]):
            _check_names(value, known[name], f"{prefix}{name}.")
        choices = choices_of(section, name)
        for each in value if isinstance(value, list) else [value]:
            if choices and each not in choices:
                raise ValueError(f"`{prefix}{name}` has {each!r}; it takes {', '.join(choices)}")
