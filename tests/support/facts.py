"""Builders for the facts that the league's rules take."""

from bashpar.rules.facts import RunFacts


def run(number, to_par=0, *, entrant="ada", **changes):
    """A published ranked run that cleared a two-room course. Its id is like `ada-1`."""
    facts = {
        "id": f"{entrant}-{number}",
        "course": "main",
        "mode": "ranked",
        "status": "cleared",
        "publication": "published",
        "cleared": (True, True),
        "seconds": 60,
    }
    return RunFacts(entrant=entrant, number=number, to_par=to_par, **facts | changes)


def repeat(first, number=None, **changes):
    """A repeat that confirms the run, with the perfect score of one who has seen the answers."""
    facts = {"repeat_of": first.id, "mode": first.mode, "course": first.course}
    return run(number or first.number + 100, -6, entrant=first.entrant, **facts | changes)


def official(*args, **changes):
    first = run(*args, **changes)
    return [first, repeat(first)]
