"""One manager's Prometheus metrics."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from bashpar.rules.facts import Mode
from bashpar.rules.play import ANSWERS

_CALL_BUCKETS_S = (0.001, 0.0025, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        calls = Histogram(
            "bashpar_call_seconds",
            "From a call's arrival until its answer is durable.",
            ["answer"],
            buckets=_CALL_BUCKETS_S,
            registry=registry,
        )
        self.call_seconds = {kind: calls.labels(kind) for kind in ANSWERS}
        self.call_faults = Counter(
            "bashpar_call_faults", "Calls that a bug in the manager stopped.", registry=registry
        )
        self.runs_ended = Counter(
            "bashpar_runs_ended", "Runs that ended here.", ["mode", "status"], registry=registry
        )
        # Prometheus sees no increase in a series' first sample, so the first void would go unseen.
        for mode in get_args(Mode):
            self.runs_ended.labels(mode, "void")
        self.runs = Gauge(
            "bashpar_runs", "This manager's live and auditing runs.", ["state"], registry=registry
        )
        self.held_runs = Gauge(
            "bashpar_held_runs", "Runs that wait for an admin's ruling.", registry=registry
        )
        self.ledger_failing = Gauge(
            "bashpar_ledger_failing", "1 while the ledger can't be written.", registry=registry
        )
        self.threads = Gauge("bashpar_threads", "Python threads.", registry=registry)
