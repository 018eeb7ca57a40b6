"""A private CA, and a server's certificate from it."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


class Files(NamedTuple):
    authority: str
    certificate: str
    key: str


def _signed(name, key, signer, *extensions):
    now, identify = datetime.now(UTC), x509.AuthorityKeyIdentifier.from_issuer_public_key
    builder = x509.CertificateBuilder(
        x509.Name.from_rfc4514_string("CN=Test CA"),
        x509.Name.from_rfc4514_string(f"CN={name}"),
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(hours=1),
        now + timedelta(days=1),
    )
    for each in (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), *extensions):
        is_critical = isinstance(each, x509.BasicConstraints | x509.KeyUsage)
        builder = builder.add_extension(each, critical=is_critical)
    builder = builder.add_extension(identify(signer.public_key()), critical=False)
    return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)


def issue(folder, host="localhost"):
    folder.mkdir()
    signer, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    signs = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
    contents = {
        "ca.pem": _signed("Test CA", signer, signer, x509.BasicConstraints(True, None), signs),
        "server.pem": _signed(host, key, signer, x509.SubjectAlternativeName([x509.DNSName(host)])),
        "server.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return Files(*(str(folder / name) for name in contents))
