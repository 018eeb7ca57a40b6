URL = "postgres://app:vq7Kx2mZr9Tb4w@db.internal/orders"


def test_a_model_is_told_that_its_credential_was_masked(bob, ann):
    task = ann.request_task("Migrate", to="bob").task_id
    replies = [
        bob("send_message", to="ann", text=URL),
        bob("request_task", to="ann", title=URL),
        bob("update_task", task_id=task, action="accept", text=URL),
        bob("ask", task_id=task, text=URL, blocking=False),
        bob("approval", action="request", title=URL),
    ]
    for reply in replies:
        assert "Masked before it was stored: a password in a URL" in reply
    assert "vq7Kx2" not in str(ann.inbox())
    assert "Masked" not in bob("send_message", to="ann", text="It is in .env")
