"""Makes a wrapper's output unreadable in an engine's log. The wrapper gets this very file.

The key goes in over stdin, which no engine logs. A room's image may have only Python's standard
library, which has no cipher, so the keystream is SHAKE-128 of the key and a counter.
"""

from hashlib import shake_128


def mask(key: str, counter: int, data: bytes) -> bytes:
    """Mask or unmask. With one key, each counter must be used for one piece of data only."""
    keystream = shake_128(f"{key}:{counter}".encode()).digest(len(data))
    masked = int.from_bytes(data, "little") ^ int.from_bytes(keystream, "little")
    return masked.to_bytes(len(data), "little")
