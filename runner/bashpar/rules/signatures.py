"""Ed25519 signatures. Keys and signatures are hex, and each signature names its purpose."""

from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey


class Signer:
    def __init__(self, private_key: str) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(private_key))
        self.public_key = self._key.public_key().public_bytes_raw().hex()

    def sign(self, purpose: str, body: bytes) -> str:
        return self._key.sign(_message(purpose, body)).hex()


def is_signed(public_key: str, purpose: str, body: bytes, signature: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        key.verify(bytes.fromhex(signature), _message(purpose, body))
    except (InvalidSignature, ValueError):
        return False
    return True


def fingerprint(public_key: str) -> str:
    return sha256(bytes.fromhex(public_key)).hexdigest()[:32]


def artifact_claim(run: str, room: int, call_hash: str) -> bytes:
    """Return what a chain artifact signs: this goal call cleared this room of this run."""
    return f"{run} {room} {call_hash}".encode()


def receipt_claim(run: str, mode: str, manifest_sha256: str, seq: int, head: str) -> bytes:
    """Return what a receipt signs: this run's ledger has an entry of this hash at this position."""
    return f"{run} {mode} {manifest_sha256} {seq} {head}".encode()


def _message(purpose: str, body: bytes) -> bytes:
    return b"bashpar %b\n%b" % (purpose.encode(), body)
