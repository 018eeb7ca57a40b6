import pytest

pytestmark = pytest.mark.programs


def test_once_a_revocation_is_confirmed_no_broker_takes_the_token(pair):
    first, second = pair
    bob = first.join("bob")
    # As if the news of the commit were late.
    second.core.after_commit.remove(second.core.holders.after_commit)
    second.core.holders.forget()
    assert second.http("GET", "/me", token=bob.token).status == 200

    first.owner.revoke_tokens("bob")

    assert second.http("GET", "/me", token=bob.token).status == 401
