"""A verifier written from docs/bundle.md, with the standard library alone.

It shares no code with bashpar, and makes every check of a course's bundle that needs no sandbox.
Run it as: python second_verifier.py BUNDLE PUBLIC_KEY
"""

import hashlib
import hmac
import json
import sys
import unicodedata
import zipfile
from fractions import Fraction

P = 2**255 - 19
D = -121665 * pow(121666, -1, P) % P
ORDER = 2**252 + 27742317777372353535851937790883648493


def require(truth, what):
    if not truth:
        sys.exit(f"wrong: {what}")


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def point(encoded):
    sign, y = divmod(int.from_bytes(encoded, "little"), 2**255)
    square = (y * y - 1) * pow(D * y * y + 1, -1, P) % P
    x = pow(square, (P + 3) // 8, P)
    if (x * x - square) % P:
        x = x * pow(2, (P - 1) // 4, P) % P
    require((x * x - square) % P == 0, "a point of the curve")
    return (x if x % 2 == sign else P - x), y


def add(left, right):
    (a, b), (c, d) = left, right
    mixed = D * a * b * c * d
    return (a * d + b * c) * pow(1 + mixed, -1, P) % P, (b * d + a * c) * pow(1 - mixed, -1, P) % P


def times(number, base):
    total = 0, 1
    for bit in bin(number)[2:]:
        total = add(total, total)
        total = add(total, base) if bit == "1" else total
    return total


def is_signed(key, purpose, body, signature):
    key, signature = bytes.fromhex(key), bytes.fromhex(signature)
    message = f"bashpar {purpose}\n".encode() + body
    digest = int.from_bytes(hashlib.sha512(signature[:32] + key + message).digest(), "little")
    scalar, base = int.from_bytes(signature[32:], "little"), point(b"\x58" + b"\x66" * 31)
    expected = add(point(signature[:32]), times(digest % ORDER, point(key)))
    return scalar < ORDER and times(scalar, base) == expected


def derive(key, *labels):
    message = json.dumps(labels, separators=(",", ":"), ensure_ascii=False).encode()
    return hmac.new(bytes.fromhex(key), message, "sha256").hexdigest()


def read_chain(ledger):
    entries, head = [], "0" * 64
    for seq, line in enumerate(ledger.split(b"\n")[:-1]):
        text = line.decode()
        header, end = json.JSONDecoder().raw_decode(text, 84)
        payload = text[end + len(',"payload":') : -1]
        require((header["seq"], header["prev"]) == (seq, head), f"the link of entry {seq}")
        head = sha256(text[84:end].encode())
        require(text[:84] == f'{{"hash":"{head}","header":', f"the hash of entry {seq}")
        require(sha256(payload.encode()) == header["payload_sha256"], f"payload {seq}")
        entries.append(header | {"hash": head, "data": json.loads(payload)["data"]})
    return entries


def normalised(value, scorer):
    if isinstance(value, dict):
        return {key: normalised(value[key], scorer) for key in sorted(value)}
    if isinstance(value, list):
        return [normalised(item, scorer) for item in value]
    if scorer >= 2 and type(value) in (int, float):
        if abs(value) < 1e21:
            return int(value) if value == int(value) else value
        return float(value) if abs(value) <= sys.float_info.max and float(value) == value else value
    if not isinstance(value, str):
        return value
    text = unicodedata.normalize("NFC", value).replace("\r\n", "\n").replace("\r", "\n")
    return "\n".join(line.rstrip() for line in text.split("\n")).strip()


def values(value):
    if isinstance(value, dict | list):
        return [
            each
            for item in (value.values() if isinstance(value, dict) else value)
            for each in values(item)
        ]
    return [value if isinstance(value, str) else json.dumps(value)]


def similar(first, second, least):
    left, right = "\n".join(values(first)), "\n".join(values(second))
    common = [0] * (len(right) + 1)
    for letter in left:
        above = common[:]
        for at, other in enumerate(right):
            common[at + 1] = above[at] + 1 if letter == other else max(above[at + 1], common[at])
    return 2 * common[-1] >= Fraction(str(least)) * (len(left) + len(right))


def room_score(attempts, outcomes, minimal, rules):
    if "cleared" not in outcomes or outcomes.count("failed") >= rules["max_failures"]:
        return rules["cap"]
    strokes, texts = len(outcomes) - minimal, [*map(json.dumps, attempts)]
    if strokes <= 0:
        strokes = -1
    elif strokes == 1 and "failed" in outcomes:
        after = outcomes.index("failed") + 1
        mended = similar(attempts[after - 1], attempts[after], rules["tweak_similarity"])
        strokes = 0 if mended and texts[after] not in texts[:after] else 1
    repeats = len(texts) - len(set(texts))
    return min(rules["cap"], strokes - rules["par_allowance"] + repeats * rules["repeat_penalty"])


def in_force(rulings):
    reopened = max(
        (at for at, each in enumerate(rulings) if each["decision"] == "recheck"), default=0
    )
    return [
        each for at, each in enumerate(rulings) if at >= reopened or each["admin"] != "(automatic)"
    ]


def read_rulings(held, key, manifest_sha256):
    rulings, prev = [], manifest_sha256
    for number, each in enumerate(held["rulings"], start=1):
        text, ruling = each["text"].encode(), json.loads(each["text"])
        require(is_signed(key, "ruling", text, each["signature"]), f"ruling {number}")
        require((ruling["number"], ruling["prev"]) == (number, prev), "the chain of rulings")
        rulings.append(ruling)
        prev = sha256(text)
    return rulings


def corrected(scores, played, rulings, corrections, opened_under, rules):
    """`played` has the attempts and the minimal clear of each room that an amendment may change."""
    claimed, withdrawn = {each["ruling"]: each for each in corrections}, set()
    for ruling in rulings:
        if ruling["kind"] == "amend" and ruling["number"] <= opened_under:
            continue
        require(correction := claimed.get(ruling["number"]), f"ruling {ruling['number']}'s effect")
        verdicts = {each["room"]: each["verdicts"] for each in correction["rejudged"]}
        for index in ruling["rooms"]:
            if ruling["kind"] == "withdraw":
                scores[index] = 0
                withdrawn.add(index)
            elif index in played and index not in withdrawn:
                attempts, minimal = played[index]
                outcomes = [each["outcome"] for each in verdicts[index]]
                scores[index] = room_score(attempts[: len(outcomes)], outcomes, minimal, rules)
        require(sum(scores) == correction["card"]["to_par"], "a corrected score")
    return sum(scores)


def check_snapshot(digest, blob):
    head, _, body = blob(digest).partition(b"\n")
    if not head.startswith(b'{"version":'):
        require(sum(node["size"] for node in json.loads(head)["nodes"]) == len(body), "sizes")
        return
    for entry in map(json.loads, body.splitlines()):
        if entry["kind"] == "file":
            require(len(blob(entry["digest"])) == entry.get("size", 0), entry["path"])


def verify(path, key):
    """Return the run's score, after its season's rulings."""
    read = zipfile.ZipFile(path).read

    def document(name):
        body = read(f"{name}.json")
        require(is_signed(key, name, body, read(f"{name}.sig").decode()), f"{name}.sig")
        return json.loads(body)

    def blob(digest):
        require(sha256(content := read(f"blobs/{digest}")) == digest, f"blob {digest}")
        return content

    manifest, record, disclosed = map(document, ("manifest", "record", "seed"))
    facts, rules = record["facts"], manifest["rules"]
    require(sha256(read("manifest.json")) == record["manifest_sha256"], "the manifest's hash")
    course = manifest["courses"][facts["course"]]
    pins, is_harbor = json.loads(blob(course["pins_sha256"])), course.get("format") == "harbor"
    for digest in () if is_harbor else pins["sources"].values():
        blob(digest)

    entries = read_chain(read("ledger.jsonl"))
    opening = entries[0]["data"]
    require(
        (entries[-1]["seq"], entries[-1]["hash"]) == (record["seq"], record["head"]), "the head"
    )
    require(sha256(bytes.fromhex(disclosed["seed"])) == opening["seed_sha256"], "the seed")
    if secret := disclosed["secret"]:
        require(sha256(bytes.fromhex(secret)) == manifest["commitment"], "the secret")
        labels = facts["course"], facts["entrant"], record["seed_number"], opening["nonce"]
        require(derive(secret, "ranked", *labels) == disclosed["seed"], "the seed's derivation")

    scores, artifact = [rules["cap"]] * len(pins["rooms"]), None
    played = {}
    for index, room in enumerate(each for each in entries if each["kind"] == "room"):
        require(room["data"]["artifact"] == artifact, f"the artifact of room {index}")
        attempts, outcomes = [], []
        for verdict in (each for each in entries[room["seq"] :] if each["kind"] == "verdict"):
            call, judged = entries[verdict["meta"]["call"]], verdict["data"]
            if judged["outputs"]:
                blob(judged["outputs"])
            if judged["snapshot"]:
                check_snapshot(judged["snapshot"], blob)
            attempts.append(
                normalised(call["data"]["args"] | judged["work"], rules.get("scorer", 1))
            )
            outcomes.append(verdict["meta"]["outcome"])
            if is_harbor and judged["outputs"]:
                pin = json.loads(blob(room["data"]["digest"]))
                for digest in filter(None, (pin["tests"], pin["tools"])):
                    check_snapshot(digest, blob)
                passed = json.loads(blob(judged["outputs"]))["grade"]["passed"]
                require(passed == (outcomes[-1] == "cleared"), "a recorded grade")
            if outcomes[-1] == "cleared":
                artifact, claim = judged["artifact"], f"{facts['id']} {index} {call['hash']}"
                require(is_signed(key, "artifact", claim.encode(), artifact), "an artifact")
                split = (verdict["clock"] - room["clock"]) / 1000
                require(record["card"]["rooms"][index]["seconds"] == split, "a split")
                break
        if not any(index in ruling["capped"] for ruling in in_force(record["rulings"])):
            scores[index] = room_score(attempts, outcomes, room["meta"]["minimal"], rules)
            played |= {index: (attempts, room["meta"]["minimal"])} if attempts else {}
    require(sum(scores) == facts["to_par"], "the score")
    opened_under, count = opening.get("rulings", 0), disclosed.get("rulings", 0)
    held = document("rulings") if count else {"rulings": [], "corrections": []}
    require(len(held["rulings"]) == count >= opened_under, "the number of rulings")
    chain = read_rulings(held, key, record["manifest_sha256"])
    own = [each for each in chain if each["rooms"] and each["course"] == facts["course"]]
    due = [] if facts["mode"] == "practice" else own
    return corrected(scores, played, due, held["corrections"], opened_under, rules)


if __name__ == "__main__":
    print(verify(*sys.argv[1:]))
