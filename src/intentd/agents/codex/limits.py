"""Telling a usage limit from Codex's other errors, and finding its end."""

from intentd.agents.driving.driver import Json, part

_LIMITS = (
    *("usageLimitExceeded", "rateLimitExceeded", "apiKeySpendLimitExceeded"),
    *("projectSpendLimitExceeded", "organizationSpendLimitExceeded"),
)


def is_limit(error: Json) -> bool:
    return error.get("codexErrorInfo") in _LIMITS or status_of(error) == 429


def status_of(error: Json) -> object:
    details = part(error, "codexErrorInfo")
    return next((part(details, name).get("httpStatusCode") for name in details), None)


def reset_of(limits: Json) -> int | None:
    """The latest reset among the used-up windows, from the app-server or from a transcript."""
    windows = (part(limits, name) for name in ("primary", "secondary"))
    spent = (
        each
        for each in windows
        if (each.get("usedPercent") or each.get("used_percent") or 0) >= 100
    )
    return max(
        filter(None, (each.get("resetsAt") or each.get("resets_at") for each in spent)),
        default=None,
    )
