"""Pages as single files that need no server: an eval's report, and a bundle's run."""

from itertools import islice
from typing import IO

from markupsafe import Markup

from bashpar.audit.bundle import Bundle
from bashpar.audit.documents import Documents
from bashpar.audit.limits import Allowance
from bashpar.audit.report import DiffersError
from bashpar.audit.trust import Trust
from bashpar.errors import InvalidError
from bashpar.formats.registry import FORMATS
from bashpar.rules.eval_report import EvalReport
from bashpar.rules.ledger import Entry, verify_chain
from bashpar.web.attempts import Attempts
from bashpar.web.frames import frames
from bashpar.web.pages.evals import report_values
from bashpar.web.pages.progress import Progress, reached_rooms, speed_of, titles_of
from bashpar.web.templating import Page, Visit, asset, render

_MOST_ENTRIES = 20_000
_CHARACTERS = 3_000
_READING_SECONDS = 600


def as_html(page: Page, origin: str = "") -> bytes:
    """Runs link to their films at `origin`, unless it is blank."""
    return render(page, Visit(None, "", origin))


def eval_file(report: EvalReport) -> Page:
    return _file("eval.html", **report_values(report), cells=report.cells)


def bundle_file(file: IO[bytes]) -> Page:
    """Raise InvalidError unless the bundle is whole and signed. No attempt is judged again."""
    try:
        bundle = Bundle(file)
    except DiffersError as error:
        raise InvalidError(f"this is no run's bundle: {error}") from None
    documents = Documents(bundle, Trust(), FORMATS, Allowance.for_strangers(_READING_SECONDS))
    checks = list(documents.check())
    if not documents.sound:
        raise InvalidError(f"the bundle can't be shown, since it fails a check: {checks[-1]}")
    record, manifest = documents.record, documents.manifest
    milestones: dict[int, Entry] = {}

    def noted(entry: Entry) -> Entry:
        if entry.header.kind in ("room", "verdict") or entry.header.meta.get("goal"):
            milestones[entry.header.seq] = entry
        return entry

    entries = map(noted, islice(verify_chain(bundle.lines()), _MOST_ENTRIES))
    shown = frames(entries, _MOST_ENTRIES, _CHARACTERS)
    rooms = reached_rooms(entry.header for entry in milestones.values())
    attempts = Attempts(manifest.rules, (room.verdicts for room in rooms), milestones.__getitem__)
    for frame in shown:
        attempts.describe(frame, _CHARACTERS)
    titles = titles_of(documents.course, record.card)
    speed = speed_of(manifest, record.facts.course)
    return _file(
        "bundle.html",
        season=manifest,
        record=record,
        run={"id": record.facts.id, "visible": [], "in_a_file": True},
        progress=Progress(record.facts.id, record.seq, record.card, titles, rooms, speed, None),
        frames=shown,
        left_out=max(0, record.seq + 1 - _MOST_ENTRIES),
    )


def _file(template: str, **values: object) -> Page:
    style = Markup(asset("site.css").decode())
    return Page(template, **values, style=style)
