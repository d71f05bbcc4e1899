"""A season's rulings, through a client. They are kept apart so that playing imports no rules."""

from bashpar.client.client import Client, api_path
from bashpar.rules.previews import Preview
from bashpar.rules.ruling_views import AmendmentView, Motion, Ruled, RulingView


def list_rulings(client: Client, season: str) -> list[RulingView]:
    return client.get(api_path("seasons", season, "rulings"), list[RulingView])


def preview_ruling(client: Client, season: str, motion: Motion) -> Preview:
    return client.post(api_path("seasons", season, "rulings", "preview"), motion, Preview)


def make_ruling(client: Client, season: str, motion: Motion) -> Ruled:
    return client.post(api_path("seasons", season, "rulings"), motion, Ruled)


def propose_amendment(
    client: Client,
    season: str,
    room: bytes,
    reason: str,
    *,
    course: str | None = None,
    confirmed: bool = False,
    seeds: int = 2,
) -> AmendmentView:
    """`room` is the JSON of what `bashpar.formats.courses.pack.load_room` reads."""
    query = {"reason": reason, "course": course, "confirmed": confirmed, "seeds": seeds}
    return client.post(api_path("seasons", season, "amendments", **query), room, AmendmentView)


def list_amendments(client: Client, season: str) -> list[AmendmentView]:
    return client.get(api_path("seasons", season, "amendments"), list[AmendmentView])


def get_amendment(client: Client, amendment: str) -> AmendmentView:
    return client.get(api_path("amendments", amendment), AmendmentView)


def confirm_amendment(client: Client, amendment: str) -> AmendmentView:
    return client.post(api_path("amendments", amendment, "confirm"), None, AmendmentView)


def cancel_amendment(client: Client, amendment: str) -> AmendmentView:
    return client.post(api_path("amendments", amendment, "cancel"), None, AmendmentView)
