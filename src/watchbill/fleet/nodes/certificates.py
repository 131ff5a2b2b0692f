"""Mutual TLS with no authority: each node signs its own certificate, and its peers trust exactly that.

The certificate library is imported late, since a node that is alone never needs it.
"""

import hashlib
import ssl
from datetime import UTC, datetime
from functools import lru_cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from watchbill.base.files import write_atomic
from watchbill.base.node_key import key_id_of, private_key
from watchbill.fleet.settings import fleet_folder


def own_certificate() -> str:
    """Always the same text for one key, and valid whatever a clock says: the roster alone ends a membership."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import Encoding

    key = private_key()
    digits = key_id_of(key.public_key()).rpartition(":")[2]
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, digits)])
    since, until = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, since, until)
    signed = draft.add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True).sign(key, None)
    return signed.public_bytes(Encoding.PEM).decode()


@lru_cache(maxsize=1024)
def holder_of(certificate: str) -> str:
    """The `key_id` of the key in it. Raises `ValueError`."""
    from cryptography import x509

    key = x509.load_pem_x509_certificate(certificate.encode()).public_key()
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError("The certificate holds no Ed25519 key")
    return key_id_of(key)


def fingerprint(certificate: str) -> bytes:
    return hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).digest()


def server_context() -> ssl.SSLContext:
    """A caller may show no certificate, since a newcomer's is not yet known. It can then only offer an invitation."""
    context = _own_context(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_OPTIONAL
    return context


def client_context(peer_certificate: str) -> ssl.SSLContext:
    context = _own_context(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # A node is its key, whatever its address.
    context.load_verify_locations(cadata=peer_certificate)
    return context


def _own_context(protocol: ssl._SSLMethod) -> ssl.SSLContext:
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    path = fleet_folder() / "tls.pem"  # `ssl` reads keys only from files.
    text = private_key().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + own_certificate().encode()
    if not path.exists() or path.read_bytes() != text:
        write_atomic(path, text, mode=0o600)
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.load_cert_chain(path)
    return context
