URL = "postgres://app:vq7Kx2mZr9Tb4w@db.internal/orders"


def test_a_sender_is_told_of_a_mask_and_an_export_has_no_credential(intentd, bob, tmp_path):
    for command in (("send", "@bob", URL), ("task", "new", URL, "--to", "@bob")):
        _, warning = intentd.run("--as", "owner", *command)
        assert "Masked before it was stored: a password in a URL" in warning

    exported, _ = intentd.run("--as", "owner", "export", "-")
    assert "postgres://app:[redacted: credential]@db.internal" in exported
    assert "vq7Kx2" not in exported
