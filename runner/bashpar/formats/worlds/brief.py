"""What an agent is told about its task."""

from bashpar.formats.worlds.task import Task
from bashpar.rules.goals import parse_goal
from bashpar.rules.world_result import Checkpoint

_RANKINGS = {
    "time": "The run ends when a sample shows the goal met, and sooner is better.",
    "score": (
        "Your score, in XP per hour, is the mean of the whole run's rate and that of your best 15 "
        "minutes. Stopping early spreads your XP over the whole time limit."
    ),
    "xp": (
        "This is hardcore: your first death ends the run. Runs rank by the XP earned before death "
        "or the time limit, so play on after meeting the goal."
    ),
}
_COMMAND = (
    "The `bash` tool's shell has the command `standings`, so a program of yours can play too; see "
    '`standings --help`. If the goal is beyond you, `standings give-up "<why>"` ends the run as '
    "not met. Otherwise, keep playing until the run is over."
)


def write_brief(task: Task, how_to_play: str) -> str:
    goal = f"Goal: {parse_goal(task.goal).describe()} (`{task.goal}`)."
    if task.checkpoints:
        goal += f" The checkpoints are {'; '.join(map(_place, task.checkpoints))}."
    minutes, seconds = divmod(task.time_limit_seconds, 60)
    limit = f"You have {minutes} min" + (f" {seconds} s" if seconds else "")
    pace = "" if task.world.speed == 1 else f", at {task.world.speed:g} times real speed"
    terms = (
        f"{limit}{pace}, and the clock runs while you think. A judge samples your character every "
        f"{task.sample_seconds} s, and only what it sees counts. {_RANKINGS[task.rules.ranking]}"
    )
    paragraphs = (task.title, goal, terms, how_to_play, task.notes.strip(), _COMMAND)
    return "\n\n".join(filter(None, paragraphs))


def _place(checkpoint: Checkpoint) -> str:
    if checkpoint.zone is not None:
        return f"{checkpoint.name} (zone {checkpoint.zone})"
    axes = (checkpoint.x, checkpoint.y, checkpoint.z)
    point = ", ".join(f"{axis:g}" for axis in axes if axis is not None)
    return f"{checkpoint.name} (within {checkpoint.radius:g} of {point} on map {checkpoint.map})"
