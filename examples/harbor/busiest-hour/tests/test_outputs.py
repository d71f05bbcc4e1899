from pathlib import Path


def test_the_hour_is_counted_in_utc():
    assert Path("/app/busiest.txt").read_text().strip() == "2026-03-01T14"
