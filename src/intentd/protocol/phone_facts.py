"""The events of phones. They name no server, topic or token."""

from intentd.protocol.facts import Facts, Told


class PhoneSetUp(Facts, frozen=True, kw_only=True):
    """The sender set up a phone, in the place of any earlier one."""

    KIND = "phone_set_up"
    may_approve: bool

    @staticmethod
    def headline(it: Told) -> str:
        return "{who} sets up a phone that can " + ("decide" if it["may_approve"] else "reject")


class PhoneTurnedOff(Facts, frozen=True, kw_only=True):
    """The sender's phone gets nothing more, and its buttons no longer work."""

    KIND = "phone_turned_off"
    HEADLINE = "{who} turns their phone off"
