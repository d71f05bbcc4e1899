"""The reference bot as an entrant: it plays through the client, from the run's own container."""

from pathlib import Path

from bashpar.client import Run
from bashpar.errors import ConflictError, InvalidError

_BOT = Path(__file__).parent / "bot"
_LONGEST_COMMAND_SECONDS = 3600


def play_with_bot(run: Run) -> None:
    """Play a run of the built-in world to its end."""
    if not any(tool.name == "atlas" for tool in run.room.tools):
        raise InvalidError("the reference bot plays only tasks in the built-in world")
    try:
        for path in sorted(_BOT.glob("*.py")):
            run.write_file(f"bot/{path.name}", path.read_text("utf-8"))
        while run.live:
            reply = run.bash("python3 -m bot", _LONGEST_COMMAND_SECONDS)
            if run.live and reply.exit_code is not None:
                raise InvalidError(f"the reference bot stopped: {reply.output[-500:]}")
    except ConflictError:
        if run.view().status == "live":
            raise
