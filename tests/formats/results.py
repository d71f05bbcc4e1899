"""What a league has published, read through its API, and what an outside audit finds of it."""

from bashpar.audit.report import conclude
from tests.support.bundles import audit, fetch

BOARDS = "growth", "absolute", "tokens"


def published(admin):
    """Map the path of every board, scorecard, signed record and audit report to its reply."""
    paths = []
    for season in admin.get("/v1/seasons", list):
        root = f"/v1/seasons/{season}"
        manifest = admin.get(root, dict)["manifest"]
        paths.append(root)
        for course, entry in manifest["courses"].items():
            boards = ["holdout"] if entry["holdout_commitment"] else BOARDS
            paths += [f"{root}/boards/{board}?course={course}" for board in boards]
        paths += [f"{root}/tasks/{task}/figures" for task in manifest["tasks"]]
    for run in admin.get("/v1/runs", list):
        parts = "", "/summary", "/record", "/audit"
        paths += [f"/v1/runs/{run['id']}{part}" for part in parts]
    return {path: admin.get(path, dict) for path in paths}


async def findings(content, referees, key):
    """Audit a bundle or an export, judging every attempt again."""
    checks = await audit(content, referees, key=key)
    statuses = {}
    for check in checks:
        statuses.setdefault(check.name, set()).add(check.status)
    return {
        "conclusion": conclude(checks),
        "checks": {name: sorted(found) for name, found in statuses.items()},
    }


def export_of(admin, season):
    return fetch(admin, f"/v1/seasons/{season}/export?images=false")


def as_before(now, before):
    """Leave out the keys that have been added since, which break no reader."""
    if isinstance(now, dict) and isinstance(before, dict):
        return {key: as_before(now[key], before[key]) for key in before if key in now}
    if isinstance(now, list) and isinstance(before, list) and len(now) == len(before):
        return list(map(as_before, now, before))
    return now
