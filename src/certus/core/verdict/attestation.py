"""An in-toto Statement in a DSSE envelope, signed with Ed25519."""

import base64
import hashlib
from collections.abc import Iterable
from typing import Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, JsonValue

from certus.core.errors import NotAuthentic
from certus.core.values import Value, canonical
from certus.core.verdict.verdict import Verdict

PAYLOAD_TYPE: Literal["application/vnd.in-toto+json"] = "application/vnd.in-toto+json"


class Subject(Value):
    name: str
    digest: dict[str, str]


class Predicate(Value):
    # Kept as it was written, so that a later release compares and shows exactly what was signed.
    verdict: dict[str, JsonValue]
    # For each plan's hash, the hash of each step's evidence.
    evidence: dict[str, dict[str, str]]


class Statement(Value):
    type: Literal["https://in-toto.io/Statement/v1"] = Field(
        default="https://in-toto.io/Statement/v1", alias="_type"
    )
    subject: tuple[Subject, ...]
    predicate_type: Literal["urn:certus:verdict:1"] = Field(
        default="urn:certus:verdict:1", alias="predicateType"
    )
    predicate: Predicate


class Signature(Value):
    keyid: str
    sig: str


class Envelope(Value):
    payload_type: Literal["application/vnd.in-toto+json"] = Field(alias="payloadType")
    payload: str
    signatures: tuple[Signature, ...]


def subjects(verdict: Verdict) -> tuple[Subject, ...]:
    commits = {"head": verdict.head, "base": verdict.base}
    return tuple(
        Subject(name=name, digest={"gitCommit": commit})
        for name, commit in commits.items()
        if commit
    )


def key_id(key: Ed25519PublicKey) -> str:
    return hashlib.sha256(key.public_bytes_raw()).hexdigest()


def _signed_bytes(payload: bytes) -> bytes:
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def seal(statement: Statement, key: Ed25519PrivateKey) -> Envelope:
    payload = canonical(statement.as_json())
    signature = Signature(
        keyid=key_id(key.public_key()),
        sig=base64.b64encode(key.sign(_signed_bytes(payload))).decode(),
    )
    return Envelope(
        payloadType=PAYLOAD_TYPE,
        payload=base64.b64encode(payload).decode(),
        signatures=(signature,),
    )


def unseal(envelope: Envelope, trusted: Iterable[Ed25519PublicKey]) -> tuple[Statement, str]:
    """Return the statement and the id of its key. Nothing is parsed before it is verified."""
    payload = base64.b64decode(envelope.payload, validate=True)
    keys = {key_id(key): key for key in trusted}
    for signature in envelope.signatures:
        if signature.keyid in keys:
            try:
                keys[signature.keyid].verify(
                    base64.b64decode(signature.sig, validate=True), _signed_bytes(payload)
                )
            except InvalidSignature:
                raise NotAuthentic(
                    "the verdict was altered after it was signed", "run certus verify again"
                ) from None
            return Statement.model_validate_json(payload), signature.keyid
    raise NotAuthentic(
        "no trusted key signed this verdict",
        "name the signer's public key with --key, or add --allow-reduced for a run that was "
        "made here without the sandbox",
    )
