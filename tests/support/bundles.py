"""Fetching, auditing and forging bundles."""

import io
import json
import zipfile
from dataclasses import asdict
from hashlib import sha256

from bashpar.audit.report import failures
from bashpar.audit.tampering import rechain, rewritten
from bashpar.audit.trust import Trust
from bashpar.offline_audit import audit_file
from bashpar.rules.entries import Opening
from bashpar.rules.ledger import verify_chain
from bashpar.rules.play import Play
from bashpar.rules.signatures import artifact_claim
from tests.support.league import eventually, solve_room


def fetch(client, path):
    return b"".join(client.lines("GET", path))


def bundle_of(client, run):
    return fetch(client, f"/v1/runs/{run.id}/bundle")


def outcome_of(league, run):
    """Wait for the server's own audit, and return its report."""

    def report():
        found = league.admin.get(f"/v1/runs/{run.id}/audit", dict)
        return found["publication"] != "pending" and found

    return eventually(report)


def play_untidily(run):
    """Clear the tiny `main` course with a failure, a tweak, a refusal and a wrong program."""
    word = run.bash("cat clue.txt; printf '\\xff'").output.split()[0][::-1]
    try:
        run.submit(wrong_key=1)
    except ValueError:
        run.submit(word=word + "x")
    run.submit(word=word)
    solve_room(run)
    run.bash("cat factor.txt; echo 'echo 0' > tool.sh; mkdir old; ln -s ../tool.sh old/link")
    run.submit()
    solve_room(run)
    return run


def unzip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


async def audit(content, referees, receipts=None, **trust):
    checks = audit_file(io.BytesIO(content), Trust(**trust), receipts or {}, lambda: referees)
    return [check async for check in checks]


def first_failure(checks):
    return next(iter(failures(checks)), None)


def named(checks, status):
    return {check.name for check in checks if check.status == status}


def resign(members, signer, name, document):
    members[f"{name}.json"] = body = json.dumps(document).encode()
    members[f"{name}.sig"] = f"{signer.sign(name, body)}\n".encode()


class Forger:
    """An operator who holds the key, and mends every hash, artifact and signature after a lie."""

    def __init__(self, bundle, signer):
        self.members, self.signer = unzip(bundle), signer
        self.entries = list(verify_chain(self.members["ledger.jsonl"].splitlines()))
        self.record = json.loads(self.members["record.json"])
        self.seed = json.loads(self.members["seed.json"])

    def find(self, kind, **meta):
        return [
            each
            for each in self.entries
            if each.header.kind == kind and meta.items() <= each.header.meta.items()
        ]

    def rewrite(self, entry, meta=None, **data):
        self.entries[self.entries.index(entry)] = rewritten(entry, meta or {}, data)

    def drop(self, *unwanted):
        self.entries = [each for each in self.entries if each not in unwanted]

    def keep(self, content):
        digest = sha256(content).hexdigest()
        self.members[f"blobs/{digest}"] = content
        return digest

    def rescore(self):
        self._mend_ledger()
        opening = self.entries[0].data(Opening)
        play = Play(opening.rules, opening.rooms)
        for entry in self.entries:
            play.apply(entry.header)
        card = play.card()
        self.record["card"] = asdict(card)
        self.record["facts"] |= {
            "status": card.status,
            "to_par": card.to_par,
            "seconds": card.seconds,
            "cleared": [room.cleared for room in card.rooms],
        }

    def bundle(self, *, mint=True):
        self._mend_ledger(mint)
        self.record |= {"seq": self.entries[-1].header.seq, "head": self.entries[-1].hash}
        ledger = self.members["ledger.jsonl"] = b"".join(each.line() for each in self.entries)
        for verdict in verify_chain(self._before.splitlines()):
            self._discard_unused(verdict, ledger)
        resign(self.members, self.signer, "record", self.record)
        resign(self.members, self.signer, "seed", self.seed)
        return rezip(self.members)

    def _discard_unused(self, entry, ledger):
        for key in ("snapshot", "outputs") if entry.header.kind == "verdict" else ():
            if (digest := entry.data(dict)[key]) and digest.encode() not in ledger:
                self.members.pop(f"blobs/{digest}", None)

    def _mend_ledger(self, mint=True):
        self._before = self.members["ledger.jsonl"]
        mended, moved, artifact, room = [], {}, None, -1
        for entry in self.entries:
            header, meta, data = entry.header, {}, {}
            moved[header.seq] = len(mended)
            if "call" in header.meta:
                meta["call"] = moved[header.meta["call"]]
            if header.kind == "room" and mint:
                room, data = room + 1, {"artifact": artifact}
            elif header.meta.get("outcome") == "cleared" and mint:
                claim = artifact_claim(header.run, room, mended[meta["call"]].hash)
                data["artifact"] = artifact = self.signer.sign("artifact", claim)
            if any(
                (header.meta | entry.data(dict))[key] != new for key, new in (meta | data).items()
            ):
                entry = rewritten(entry, meta, data)
            mended = list(rechain([*mended, entry]))
        self.entries = mended
