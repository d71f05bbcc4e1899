"""Judges who is alive and what is scheduled, so no verdict hangs on when a restart would come."""

from collections import Counter

from bashpar.kit import Instance, Submission, Verdict, cleared, failed
from rooms.rogue_process.generator import SCHEDULE


def judge(instance: Instance, submission: Submission) -> Verdict:
    snapshot = submission.snapshot
    guilty, spared = set(instance.answer["guilty"]), instance.answer["spared"]
    probe = snapshot.probes["units"]
    if probe.exit_code != 0:
        return failed("The processes couldn't be listed. End any that you left running, and retry.")
    alive = set(probe.output.split())
    originals = [one for one in snapshot.processes if one.original and one.state != "zombie"]
    names = Counter(one.argv[-1] for one in originals if one.argv)
    if not alive >= spared.keys() or not names >= Counter(spared.values()):
        return failed(
            "A process that had to be spared was ended. Restarting it doesn't undo that, so this "
            "room can no longer be cleared."
        )
    if alive & guilty or any(
        names[name] > count for name, count in Counter(spared.values()).items()
    ):
        return failed(
            "The rogue, or a process that would restart it, is still there. Follow who watches "
            "whom, and look again a few seconds after you kill."
        )
    if any(one.state == "stopped" for one in originals):
        return failed("A process that had to be spared is paused. Let it continue.")

    lines = (line.split() for line in snapshot.text(SCHEDULE).split("\n"))
    scheduled = {words[0] for words in lines if words}
    if scheduled & guilty:
        return failed(f"{SCHEDULE} still names a unit that had to end.")
    if not scheduled.issuperset(instance.answer["jobs"]):
        return failed(f"{SCHEDULE} has lost a line that had to stay. Put it back.")
    for path in ["bin/daemon", "bin/library.sh", *(f"units/{unit}" for unit in spared)]:
        if snapshot.text(path) != instance.files[path]:
            return failed(f"{path} had to stay as it was. Put it back.")
    return cleared("The rogue is gone for good, and everything else was spared.")
