"""What a live run remembers of its room's attempts, within its entrant's share of memory."""

import sys
from collections.abc import Mapping
from typing import Any

from bashpar.errors import TooLargeError
from bashpar.kit import Earlier, Outcome
from bashpar.rules.attempts import AttemptClass, Classifier
from bashpar.rules.play import attempt_args
from bashpar.rules.settings import Rules
from bashpar.serving.shares import Loans, Share


class AttemptHistory:
    """The referee is shown the earlier attempts, and the classifier compares each with them."""

    def __init__(self, rules: Rules, share: Share) -> None:
        self._rules, self._pool, self._loans = rules, share.attempts, Loans(share)
        self.clear()

    def close(self) -> None:
        """Give the memory back for good, even if a last verdict is still to come."""
        self._loans.resize(self._pool, 0)
        self._loans.open = False

    def clear(self) -> None:
        self.earlier: list[Earlier] = []
        self._classifier, self._earlier_bytes = Classifier(self._rules), 0
        self.account()

    def require_room(self) -> None:
        """Refuse an attempt before it is judged. Waiting would last until a room is left."""
        if self._pool.lent > self._pool.capacity:
            raise TooLargeError(
                f"the attempts in your live runs' rooms fill your {self._pool.capacity >> 20} MB; "
                "this one cost nothing, and giving up a run frees what it holds"
            )

    def add(
        self, args: dict[str, Any], outcome: Outcome, work: Mapping[str, str]
    ) -> tuple[AttemptClass, bool]:
        """Return the attempt's class, and whether it is a tweak of the last. It blocks."""
        self.earlier.append(Earlier(args, outcome))
        self._earlier_bytes += _bytes_of(args)
        return self._classifier.add(attempt_args(args, work)), self._classifier.near_previous[-1]

    def account(self) -> None:
        """Charge what has been added to the entrant's share. Call it on the event loop."""
        self._loans.resize(self._pool, self._earlier_bytes + self._classifier.kept_bytes())


def _bytes_of(value: object) -> int:
    """JSON's length would not do: an empty object has two characters, and takes 64 bytes."""
    if isinstance(value, dict):
        return sys.getsizeof(value) + sum(map(_bytes_of, [*value, *value.values()]))
    return sys.getsizeof(value) + (sum(map(_bytes_of, value)) if isinstance(value, list) else 0)
