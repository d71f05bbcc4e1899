"""Who may use each route. A new route needs a line here.

The sets are written out by hand, so that they check `rules.access` and don't merely repeat it.
"""

OWNERS = {"own-free", "own-member", "own-unlimited"}
"""The entrant whose run it is, in each tier."""
ENTRANTS = OWNERS | {"free", "member", "unlimited"}
ADMINS = {"admin"}
STAFF = ADMINS | {"auditor"}
SIGNED_IN = ENTRANTS | STAFF
EVERYONE = SIGNED_IN | {"anonymous"}
OPERATOR_ONLY = set()
NO_TOKEN = set()
"""It takes an invite, a ticket or an admin's fresh session, so tests/web checks it."""

ROUTES = {
    "GET /healthz": EVERYONE,
    "GET /metrics": STAFF,
    "GET /openapi.json": EVERYONE,
    "GET /v1/key": EVERYONE,
    # Accounts
    "POST /v1/join": EVERYONE,
    "POST /v1/invites": ADMINS,
    "POST /v1/invite-lists": ADMINS,
    "GET /v1/search": SIGNED_IN,
    "POST /v1/local-token": OPERATOR_ONLY,
    "GET /v1/me": SIGNED_IN,
    "GET /v1/runs/{run_id}/grades": STAFF,
    "GET /v1/me/disk": ENTRANTS,
    "DELETE /v1/runs/{run_id}": ENTRANTS,
    "DELETE /v1/agents/{name}": ENTRANTS,
    "POST /v1/me/site-link": SIGNED_IN,
    "POST /v1/me/token": SIGNED_IN,
    "DELETE /v1/me/token": SIGNED_IN,
    "GET /v1/entrants": STAFF,
    "PATCH /v1/entrants/{name}": ADMINS,
    "DELETE /v1/entrants/{name}/token": ADMINS,
    "POST /v1/entrants/{name}/readmit": ADMINS,
    "GET /v1/admin/log": STAFF,
    "GET /v1/seasons/{season}/review": STAFF,
    # Seasons and runs
    "GET /v1/seasons": EVERYONE,
    "POST /v1/seasons": ADMINS,
    "POST /v1/seasons/attachments": ADMINS,
    "POST /v1/seasons/missing-attachments": ADMINS,
    "GET /v1/seasons/{season}": EVERYONE,
    "POST /v1/seasons/{season}/close": ADMINS,
    "GET /v1/seasons/{season}/retarget": ADMINS,
    "GET /v1/seasons/{season}/export": STAFF,
    "GET /v1/seasons/{season}/boards/{board}": EVERYONE,
    "GET /v1/runs": EVERYONE,
    "POST /v1/runs": ENTRANTS,
    "POST /mcp": ENTRANTS,
    # Rulings
    "GET /v1/seasons/{season}/rulings": EVERYONE,
    "POST /v1/seasons/{season}/rulings": ADMINS,
    "POST /v1/seasons/{season}/rulings/preview": ADMINS,
    "GET /v1/seasons/{season}/amendments": STAFF,
    "POST /v1/seasons/{season}/amendments": ADMINS,
    "GET /v1/amendments/{amendment_id}": STAFF,
    "POST /v1/amendments/{amendment_id}/confirm": ADMINS,
    "POST /v1/amendments/{amendment_id}/cancel": ADMINS,
    # Hosted agents
    "GET /v1/agents": SIGNED_IN,
    "GET /v1/entrants/{entrant}/agents/{name}/source": STAFF,  # And an entrant, for their own.
    "POST /v1/agents": ENTRANTS,
    "POST /v1/agent-builds": ENTRANTS,
    "POST /v1/agents/{name}/shell": ENTRANTS,
    "POST /v1/agent-shells/{shell}": ENTRANTS,
    "DELETE /v1/agent-shells/{shell}": ENTRANTS,
    "POST /v1/agents/{name}/runs": ENTRANTS,
    "GET /v1/me/nomination": ENTRANTS,
    "PUT /v1/me/nomination": ENTRANTS,
    "DELETE /v1/me/nomination": ENTRANTS,
    "POST /v1/holdouts": ADMINS,
    "POST /v1/heats": ADMINS,
    "GET /v1/schedules": EVERYONE,
    "GET /v1/schedules/{schedule_id}": EVERYONE,
    "POST /v1/schedules/{schedule_id}/cancel": ADMINS,
    "POST /v1/seasons/{season}/holdouts/{course}/retire": ADMINS,
    # Evals
    "POST /v1/evals": SIGNED_IN,  # An auditor is refused once the body has been read.
    "GET /v1/evals": SIGNED_IN,
    "GET /v1/evals/{eval_id}": SIGNED_IN,
    "GET /v1/evals/{eval_id}/report": SIGNED_IN,
    "GET /v1/evals/{eval_id}/report.csv": SIGNED_IN,
    "POST /v1/evals/{eval_id}/stop": ENTRANTS | ADMINS,
    "POST /v1/evals/{eval_id}/resume": ENTRANTS | ADMINS,
    "DELETE /v1/evals/{eval_id}": ENTRANTS | ADMINS,
    # World tasks
    "GET /v1/seasons/{season}/tasks": EVERYONE,
    "GET /v1/seasons/{season}/tasks/{task}/figures": EVERYONE,
    "GET /v1/seasons/{season}/figures": EVERYONE,
    "POST /v1/seasons/{season}/figures/prices": ADMINS,
    "GET /v1/characters": STAFF,
    "POST /v1/characters": ADMINS,
    "DELETE /v1/characters/{server}/{name}": ADMINS,
    # Pages
    "GET /": EVERYONE,
    "GET /seasons": EVERYONE,
    "GET /seasons/{season}": EVERYONE,
    "GET /seasons/{season}/boards/{board}": EVERYONE,
    "GET /seasons/{season}/entrants/{name}": EVERYONE,
    "GET /seasons/{season}/tasks": EVERYONE,
    "GET /seasons/{season}/tasks/{task}": EVERYONE,
    "GET /schedules/{schedule_id}": EVERYONE,
    "GET /static/{name}": EVERYONE,
    "GET /sign-in": EVERYONE,
    "POST /sign-in": SIGNED_IN,
    "POST /sign-out": EVERYONE,
    "GET /sign-out": EVERYONE,
    "GET /sign-in/{ticket}": NO_TOKEN,
    "GET /join/{code}": EVERYONE,
    "POST /join/{code}": NO_TOKEN,
    "GET /rules": EVERYONE,
    "GET /enter": EVERYONE,
    "GET /runs": EVERYONE,
    "GET /evals": SIGNED_IN,
    "GET /evals/{eval_id}": SIGNED_IN,
    "GET /evals/{eval_id}/file": SIGNED_IN,
    "GET /data/runs": EVERYONE,
    "GET /data/schedules": EVERYONE,
    "GET /data/schedules/{schedule_id}": EVERYONE,
    "GET /data/seasons/{season}": EVERYONE,
    "GET /data/seasons/{season}/boards/{board}": EVERYONE,
    "GET /data/seasons/{season}/figures": EVERYONE,
    "GET /data/seasons/{season}/tasks/{task}/figures": EVERYONE,
    "GET /admin": STAFF,
    "GET /admin/flags/{season}": STAFF,
    "GET /admin/amendments/{season}": STAFF,
    "GET /admin/{name}": NO_TOKEN,
    "POST /admin/{name}": NO_TOKEN,
}

RUN_ROUTES = {
    "GET /v1/runs/{run_id}": "room",
    "POST /v1/runs/{run_id}/calls": "play",
    "PUT /v1/runs/{run_id}/files": "play",
    "GET /v1/runs/{run_id}/files": "play",
    "POST /v1/runs/{run_id}/give-up": "play",
    "POST /v1/runs/{run_id}/mcp": "play",
    "POST /v1/runs/{run_id}/reported-usage": "play",
    "GET /v1/runs/{run_id}/summary": "total",
    "GET /v1/runs/{run_id}/audit": "total",
    "GET /v1/runs/{run_id}/record": "film",
    "GET /v1/runs/{run_id}/xp": "film",
    "GET /v1/runs/{run_id}/ledger": "ledger",
    "GET /v1/runs/{run_id}/bundle": "ledger",
    "GET /v1/runs/{run_id}/trajectory": "ledger",
    "GET /v1/runs/{run_id}/agent-log": "room",
    "POST /v1/runs/{run_id}/ruling": "rule",
    "GET /runs/{run_id}": "total",
    "GET /data/runs/{run_id}/summary": "total",
    "GET /data/runs/{run_id}/audit": "total",
    "GET /data/runs/{run_id}/xp": "film",
    "GET /runs/{run_id}/compare": "film",
    "GET /runs/{run_id}/film": "film",
    "GET /runs/{run_id}/film/{seq}": "ledger",
    "GET /runs/{run_id}/ledger": "ledger",
    "GET /runs/{run_id}/bundle": "ledger",
    "GET /runs/{run_id}/trajectory": "ledger",
}


def audiences(kind, day):
    """Return who may have each thing of a live, ranked, practice or holdout run of this age."""
    sealed = kind == "holdout"
    if sealed:
        ledger = STAFF
    elif kind == "live":
        ledger = STAFF | (OWNERS if day >= 30 else {"own-member", "own-unlimited"})
    else:
        ledger = EVERYONE if day >= 30 else STAFF | {"own-member", "own-unlimited", "unlimited"}
    if kind == "practice":
        ledger = ledger | OWNERS
    room = STAFF if sealed else STAFF | OWNERS
    return {
        "total": EVERYONE,
        "film": STAFF if sealed else EVERYONE,
        "room": room,
        "ledger": ledger,
        "words": room | ledger,  # The brief, and the reason for giving up.
        "seed": room | ledger if kind == "practice" else STAFF,
        "play": set() if sealed else OWNERS,
        "rule": ADMINS,
    }
