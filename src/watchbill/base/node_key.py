"""This node's Ed25519 key. Machines are told apart by its id, since two may have the same hardware and name."""

import base64
import hashlib
from pathlib import Path

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from watchbill.base.errors import LaterReleaseError, WatchbillError
from watchbill.base.files import locked, write_atomic
from watchbill.base.home import home


class _Versioned(msgspec.Struct):
    version: int


class _Identity(_Versioned):
    """SpacePilot's `identity.json`."""

    algorithm: str
    key_id: str
    public_key: str
    private_key: str


def key_id() -> str:
    return key_id_of(private_key().public_key())


def key_id_of(key: Ed25519PublicKey) -> str:
    return f"v1:sha256:{hashlib.sha256(key.public_bytes_raw()).hexdigest()}"


def private_key() -> Ed25519PrivateKey:
    """It is made on first use."""
    path = home() / "identity" / "identity.json"
    if not path.exists():
        path.parent.mkdir(mode=0o700, exist_ok=True)
        with locked(path.with_suffix(".lock")):
            if not path.exists():
                write_atomic(path, msgspec.json.encode(_identity(Ed25519PrivateKey.generate())), mode=0o600)
    return _read(path)


def _identity(key: Ed25519PrivateKey) -> _Identity:
    public, seed = key.public_key(), key.private_bytes_raw()
    return _Identity(1, "Ed25519", key_id_of(public), to_base64(public.public_bytes_raw()), to_base64(seed))


def to_base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def from_base64(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def _read(path: Path) -> Ed25519PrivateKey:
    """A bad file is never replaced: a new key would quietly make this another node."""
    if path.stat().st_mode & 0o077:
        raise WatchbillError(f"{path}: other users have access to this node's private key.", "Run chmod 600 on it.")
    try:
        if msgspec.json.decode(text := path.read_bytes(), type=_Versioned).version > 1:
            raise LaterReleaseError(path)
        stored = msgspec.json.decode(text, type=_Identity)
        key = Ed25519PrivateKey.from_private_bytes(from_base64(stored.private_key))
        if stored != _identity(key):
            raise ValueError("its keys and its id do not belong together")
    except ValueError as error:
        raise WatchbillError(
            f"{path}: this node's key cannot be used: {error}.", "Restore the file, or delete it to become a new node."
        ) from error
    return key
