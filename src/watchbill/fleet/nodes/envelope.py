"""Data signed by a node, in SpacePilot's envelope."""

import json
from typing import Any, Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from watchbill.base.errors import WatchbillError
from watchbill.base.node_key import from_base64, key_id_of, private_key, to_base64


class Envelope(msgspec.Struct, frozen=True):
    kind: str
    payload: Any
    version: Literal[1]
    key_id: str
    public_key: str
    signature: str


def sign(kind: str, payload: object) -> Envelope:
    """`payload` is plain data or msgspec records. `kind` keeps what was signed for one use from serving another."""
    key, plain = private_key(), msgspec.to_builtins(payload, str_keys=True)
    public, signature = key.public_key(), key.sign(_signed_text(kind, plain))
    return Envelope(kind, plain, 1, key_id_of(public), to_base64(public.public_bytes_raw()), to_base64(signature))


def verify(envelope: Envelope, kind: str) -> Any:
    """The payload, if the node `envelope.key_id` signed it as this kind. Whether to trust that node is not judged."""
    try:
        public = Ed25519PublicKey.from_public_bytes(from_base64(envelope.public_key))
        public.verify(from_base64(envelope.signature), _signed_text(kind, envelope.payload))
        if key_id_of(public) == envelope.key_id:
            return envelope.payload
    except (InvalidSignature, TypeError, ValueError):
        pass
    raise WatchbillError(f"This {kind} was not signed by the node that it names, or was changed afterwards.")


def _signed_text(kind: str, payload: object) -> bytes:
    signed = {"kind": kind, "payload": payload, "version": 1}
    return json.dumps(signed, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode()
