"""Where seeds come from. Secrets and seeds are 64 hex digits."""

import hmac
import json
from hashlib import sha256


def commitment(secret: str) -> str:
    """Return the hash that is published in place of a secret, or of a seed."""
    return sha256(bytes.fromhex(secret)).hexdigest()


def ranked_seed(secret: str, course: str, entrant: str, number: int, nonce: str) -> str:
    return _derive(secret, "ranked", course, entrant, number, nonce)


def holdout_seed(secret: str, course: str, nonce: str) -> str:
    """Every run of a holdout has the empty nonce, and so the same seed."""
    return _derive(secret, "holdout", course, nonce)


def practice_seed(course: str, name: str) -> str:
    """No name gives a ranked seed, not even that seed itself."""
    return _derive("", "practice", course, name)


def room_seed(run_seed: str, index: int) -> str:
    return _derive(run_seed, "room", index)


def _derive(key: str, *labels: str | int) -> str:
    message = json.dumps(labels, separators=(",", ":"), ensure_ascii=False).encode()
    return hmac.new(bytes.fromhex(key), message, sha256).hexdigest()
