"""Where seeds come from. Secrets and seeds are 64 hex digits."""

import hmac
import json
import re
from hashlib import sha256


def commitment(secret: str) -> str:
    """Return the hash that is published in place of a secret, or of a seed."""
    return sha256(bytes.fromhex(secret)).hexdigest()


def ranked_seed(secret: str, course: str, entrant: str, number: int, nonce: str) -> str:
    return _derive(secret, "ranked", course, entrant, number, nonce)


def holdout_seed(secret: str, course: str, nonce: str) -> str:
    """No entrant has a say in the nonce, so all of a round's entries meet the same seeds."""
    return _derive(secret, "holdout", course, nonce)


def round_nonce(round_number: int, seed_number: int) -> str:
    return f"{round_number}/{seed_number}"


def is_holdout_nonce(nonce: str, round_seeds: int) -> bool:
    """A season without rounds has only the empty nonce."""
    found = re.fullmatch(r"[1-9][0-9]{0,8}/([1-9][0-9]{0,8})", nonce)
    return int(found[1]) <= round_seeds if found else not nonce and not round_seeds


def practice_seed(course: str, name: str) -> str:
    """No name gives a ranked seed, not even that seed itself."""
    return _derive("", "practice", course, name)


def room_seed(run_seed: str, index: int) -> str:
    return _derive(run_seed, "room", index)


def _derive(key: str, *labels: str | int) -> str:
    message = json.dumps(labels, separators=(",", ":"), ensure_ascii=False).encode()
    return hmac.new(bytes.fromhex(key), message, sha256).hexdigest()
