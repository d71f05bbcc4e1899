"""Without the server's key, no change to a bundle gets past the audit."""

import io
import json
import struct
import zipfile
from hashlib import sha256

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from bashpar.audit.archive import Archive, stream_zip
from bashpar.audit.report import conclude
from bashpar.audit.tampering import doctor, rechain, rewritten
from bashpar.rules.ledger import verify_chain
from bashpar.rules.signatures import Signer
from tests.support.bundles import Forger, audit, first_failure, named, resign, rezip, unzip

DOCUMENTS = {"archive", "signatures", "pins", "chain", "snapshots"}
seeded = settings(
    max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


async def test_the_bundle_as_served_passes(bundle, referees, signer):
    checks = await audit(
        rezip(dict(reversed(unzip(bundle).items()))), referees, key=signer.public_key
    )
    assert conclude(checks) == "passed"
    assert named(checks, "not made") == {"receipts", "derivation"}
    assert [check.name for check in checks].count("verdict") == 6
    assert [check.name for check in checks].count("re-run") == 2


def reshuffled(draw, items, spare):
    """Change, drop, repeat, move or add one item."""
    items, at = list(items), draw(st.integers(0, len(items) - 1))
    to = draw(st.integers(0, len(items)))
    match draw(st.sampled_from(["change", "drop", "cut", "repeat", "move", "add"])):
        case "change":
            items[at] = draw(spare(items[at]))
        case "drop":
            del items[at]
        case "cut":
            del items[at:]
        case "repeat":
            items.insert(to, items[at])
        case "move":
            items.insert(to, items.pop(at))
        case "add":
            items.insert(to, draw(spare(items[at])))
    return items


def tamper(draw, members):
    name = draw(st.sampled_from(sorted(members)) | st.just("ledger.jsonl"))
    lines = members["ledger.jsonl"].splitlines(keepends=True)
    match draw(st.sampled_from(["bytes", "drop", "add", "swap", "lines", "rechained"])):
        case "bytes":
            byte = st.sampled_from(b" \n0aA") | st.integers(0, 255)
            members[name] = bytes(reshuffled(draw, members[name] or b" ", lambda _: byte))
        case "drop":
            del members[name]
        case "add":
            content = draw(st.binary(max_size=9))
            extra = st.sampled_from([f"blobs/{sha256(content).hexdigest()}", "notes.txt"])
            members[draw(extra)] = content
        case "swap":
            other = draw(st.sampled_from(sorted(members)))
            members[name], members[other] = members[other], members[name]
        case "lines":
            members["ledger.jsonl"] = b"".join(reshuffled(draw, lines, respelled))
        case "rechained":
            entries = reshuffled(draw, list(verify_chain(lines)), reworded)
            members["ledger.jsonl"] = b"".join(each.line() for each in rechain(entries))
    return members


def respelled(line):
    withheld = line[: line.index(b',"payload":{')] + b',"payload":null}\n'
    return st.sampled_from([b"\n", b" " + line, line[:-1] + b"\r\n", withheld])


def reworded(entry):
    changes = [({}, {}), ({"outcome": "cleared"}, {}), ({"class": "unique"}, {"output": "x"})]
    return st.sampled_from([rewritten(entry, *change) for change in changes])


@seeded
@given(data=st.data())
async def test_any_change_fails_a_named_check_before_any_code_runs(bundle, data):
    members = tamper(data.draw, unzip(bundle))
    assume(members != unzip(bundle))
    assert first_failure(await audit(rezip(members), referees=None)).name in DOCUMENTS


@seeded
@given(data=st.data())
async def test_a_damaged_zip_is_a_finding_and_never_a_crash(bundle, data):
    damaged, directory = bytearray(bundle), bundle.index(b"PK\x01\x02")
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(bundle) - 1) | st.integers(directory, len(bundle) - 1))
        damaged[at] = data.draw(st.integers(0, 255))
    try:
        harmless = unzip(bytes(damaged)) == unzip(bundle)
    except Exception:
        harmless = False
    assume(not harmless)
    assert first_failure(await audit(bytes(damaged), referees=None)).name in DOCUMENTS


async def test_the_doctored_copy_is_caught(bundle, tmp_path):
    (tmp_path / "run.zip").write_bytes(bundle)
    assert "a failed attempt made a pass" in doctor(tmp_path / "run.zip", tmp_path / "copy.zip")
    failure = first_failure(await audit((tmp_path / "copy.zip").read_bytes(), referees=None))
    assert (failure.name, failure.detail[:17]) == ("chain", "the ledger's head")


def under_another_key(bundle, **changes):
    forger = Forger(bundle, Signer("11" * 32))
    manifest = json.loads(forger.members["manifest.json"]) | changes
    manifest["public_key"] = forger.signer.public_key
    resign(forger.members, forger.signer, "manifest", manifest)
    digest = forger.record["manifest_sha256"] = sha256(forger.members["manifest.json"]).hexdigest()
    forger.rewrite(forger.entries[0], manifest_sha256=digest)
    return forger


async def test_a_bundle_can_not_vouch_for_its_own_key(bundle, referees, signer):
    forged = under_another_key(bundle).bundle()
    assert "signer" in named(await audit(forged, referees), "not made")
    assert first_failure(await audit(forged, None, key=signer.public_key)).name == "signer"


async def test_no_ruling_excuses_a_strange_key(bundle, signer):
    forger = under_another_key(bundle)
    ruling = {"decision": "void", "reason": "-", "admin": "me", "at": 0, "disputed": ["signer"]}
    forger.record["rulings"] = [ruling]
    forger.record["facts"] |= {"status": "void", "to_par": None}
    forger.record["card"]["to_par"] = None
    assert first_failure(await audit(forger.bundle(), None, key=signer.public_key)).name == "signer"


async def test_a_stranger_gets_no_huge_containers(bundle):
    checks = await audit(under_another_key(bundle, limits={"memory_mb": 10**6}).bundle(), object())
    assert conclude(checks) == "not re-graded"


def with_member(bundle, name, content=b"", mode=0, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO(bundle)
    member = zipfile.ZipInfo(name)
    member.external_attr, member.compress_type = mode << 16, method
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr(member, content)
    return file.getvalue()


BLOB = f"blobs/{'a' * 64}"


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "how", "refusal"),
    [
        ("../outside", {}, "no such path"),
        ("/absolute", {}, "no such path"),
        ("blobs/../record.json", {}, "no such path"),
        ("ledger.jsonl\n", {}, "no such path"),
        ("record.json", {}, "twice"),
        (BLOB, {"mode": 0o120777, "content": b"record.json"}, "link"),
        (BLOB, {"method": zipfile.ZIP_BZIP2}, "other than deflate"),
    ],
)
async def test_odd_members_are_refused_by_name(bundle, name, how, refusal):
    (check,) = await audit(with_member(bundle, name, **how), referees=None)
    assert (check.name, check.status) == ("archive", "failed")
    assert repr(name) in check.detail
    assert refusal in check.detail


async def test_a_bomb_is_refused_unopened(bundle):
    (check,) = await audit(with_member(bundle, BLOB, bytes(100 << 20)), referees=None)
    assert BLOB in check.detail
    assert "bomb" in check.detail


async def test_a_member_that_understates_its_size_is_cut_off_there(bundle):
    members = unzip(bundle)
    del members["record.json"]
    content = bytearray(with_member(rezip(members), "record.json", bytes(20 << 20)))
    struct.pack_into("<I", content, content.rindex(b"PK\x01\x02") + 24, 100)
    failure = first_failure(await audit(bytes(content), referees=None))
    assert "record.json is damaged" in failure.detail


def test_no_run_can_make_its_own_bundle_look_like_a_bomb():
    content = b"".join(stream_zip([("zeros", [bytes(1 << 20)] * 150)]))
    Archive(io.BytesIO(content)).vet({"zeros": 1 << 30})
    assert len(content) * 300 > 150 << 20
