"""A tiny room with an instrument: 4 questions at first, and 3 more for each failed attempt."""

from pathlib import Path

from bashpar.formats.courses.pack import load_room

PACK = Path(__file__).parent.parent / "packs/gauge"
GAUGE = load_room(PACK, "gauge")
COURSES = {
    "gauge": {"rooms": ["gauge"], "packs": [str(PACK)]},
    "twice": {
        "rooms": ["gauge:easy", "gauge"],
        "packs": [str(PACK)],
        "dials": {"gauge:easy": {"budget": 0}},
    },
}
