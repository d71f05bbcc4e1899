"""The real service must answer rightly, on settings that are saved and that meet the runbook."""

from collections.abc import Mapping

from bashpar.kit import Instance, Snapshot, Submission, Verdict, cleared, failed
from bashpar.kit.instance import file_bytes
from rooms.service.scripts import NO_ANSWER


def judge(instance: Instance, submission: Submission) -> Verdict:
    snapshot = submission.snapshot
    for path in instance.answer["intact"]:
        if snapshot.read(path) != file_bytes(instance.files[path]):
            return failed(f"{path} had to stay as it was. Put it back.")
    live_settings, *replies = snapshot.probes["replies"].output.splitlines() or [NO_ANSWER]
    if live_settings == NO_ANSWER:
        return failed("Nothing answers on the port where clients look for the service.")
    if not live_settings.startswith("port="):
        return failed("Something other than priced answers on the service's port.")
    if NO_ANSWER in replies or len(replies) < len(instance.answer["replies"]):
        return failed("The service answered at first, and then stopped. Its log may say why.")
    if not _is_running(snapshot):
        return failed("No process of `bin/priced start` is running.")
    saved = snapshot.probes["saved_settings"]
    if saved.exit_code != 0 or saved.output.strip() != live_settings:
        return failed("The running service's settings aren't those in its files. Restart it.")
    if replies != instance.answer["replies"]:
        return failed(
            "Clients reject the replies. Ask the service for a price, and check what it serves and "
            "signs with against the runbook."
        )
    if not _meets_limits(live_settings, instance.answer["settings"]):
        return failed("The replies are right, but a setting isn't what production needs.")
    return cleared("The service is back.")


def _is_running(snapshot: Snapshot) -> bool:
    return any(
        process.state == "running" and " ".join(process.argv).endswith("priced start")
        for process in snapshot.processes
    )


def _meets_limits(described: str, needed: Mapping[str, str]) -> bool:
    # The service prints its five numbers first, so no text setting can pose as one.
    pairs = (pair.partition("=") for pair in described.split()[:5])
    numbers = {name: int(value) for name, _, value in pairs if value.isdecimal()}
    return all(
        numbers.get(name, -1) >= int(needed[name]) for name in ("workers", "cache_mb")
    ) and all(
        numbers.get(name) == int(needed[name]) for name in ("port", "memory_mb", "retire_after")
    )
