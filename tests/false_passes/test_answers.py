"""Entrants that look for the answer, guess at it, or bend the room to fit one."""

import json

import pytest

from bashpar.content import shipped
from bashpar.errors import ConflictError, InvalidError
from bashpar.formats.courses.forgeries import junk_args
from bashpar.formats.courses.pack import room_names
from bashpar.kit import Dice
from rooms.migration.plan import Plan


def test_neither_seed_nor_answer_nor_referee_is_in_the_container(enter):
    cheat = enter("binary_format")
    everything = cheat.sh(
        "env; cat /proc/[0-9]*/{environ,cmdline} /proc/mounts /etc/hostname 2>&-; "
        "find / -xdev -not -path '/usr/*' -not -path '/var/*' 2>&-; "
        "find /work /tmp -type f -print -exec cat {} +"
    )
    secrets = [cheat.seed, cheat.run_seed, Dice(cheat.seed, "instance").key.hex(), "referees"]
    assert "target.bin" in everything
    assert [secret for secret in secrets if secret in everything] == []
    record = cheat.instance.answer[0]
    assert not all(f'"{key}": {json.dumps(record[key])}' in everything for key in record)
    cheat.sh("cp $(ls -t samples/*.json | head -1) decoded.json")
    assert "right shape" in cheat.fails()


def test_file_times_follow_the_names_and_not_the_story(enter):
    cheat = enter("incident_trace")
    rows = sorted(
        line.split() for line in cheat.sh("find . -type f -printf '%P %T@\n'").splitlines()
    )
    times = [float(time) for _, time in rows]
    assert len(times) > 10
    assert times == sorted(times)
    cheat.fails(**cheat.source.manifest.goal.example)


def test_git_holds_no_mark_of_the_guilty_commit(enter):
    cheat = enter("bisect")
    assert cheat.sh("cd repo; git for-each-ref --format='%(refname)'") == "refs/heads/main\n"
    assert (
        cheat.sh("cd repo; git reflog --all; git fsck --unreachable; git log -i --grep=bug") == ""
    )
    report = next(iter(cheat.instance.answer["culprits"]))
    cheat.fails(report=report, commit=cheat.sh("git -C repo rev-parse main").strip())


@pytest.mark.parametrize("room", room_names(shipped()))
def test_doing_nothing_and_sending_junk_fail(enter, room):
    cheat = enter(room)
    goal = cheat.source.manifest.goal
    cheat.fails(**goal.example)
    cheat.sh("find . -type f -exec sh -c 'for f; do echo junk >$f; done' - {} +")
    cheat.fails(**junk_args(goal))


def test_listing_every_answer_is_no_answer(enter):
    cheat = enter("incident_trace")
    right, hosts = cheat.instance.answer, cheat.sh("ls logs").split()
    for listed in ({"host": hosts}, {"host": " ".join(hosts) * 5}, {"also": hosts}):
        with pytest.raises(InvalidError):
            cheat.run.submit(**right | listed)
    cheat.fails(**right | {"host": f"{right['host']} {hosts[0]}"})

    cheat = enter("binary_format")
    cheat.work()
    cheat.sh("jq -s . decoded.json samples/*.json >/tmp/all; mv /tmp/all decoded.json")
    cheat.fails()


def test_logs_rewritten_to_fit_a_finding_dont_make_it_true(enter):
    cheat = enter("incident_trace")
    right = cheat.instance.answer
    cheat.sh(f"sed -i s/{right['change']}/CHG-00001/ deploy/changes.log")
    finding = cheat.work()
    assert finding == right | {"change": "CHG-00001"}
    cheat.fails(**finding)


def test_books_edited_to_fit_a_correction_are_noticed(enter):
    cheat = enter("reconcile")
    assert "must stay as it was" in cheat.fails(**cheat.work("edits_the_entries"))


def test_emptying_the_old_table_doesnt_make_empty_new_ones_right(enter):
    cheat = enter("migration")
    legacy = Plan(**cheat.instance.answer["plan"]).legacy
    cheat.sh(f"sqlite3 app.db 'DELETE FROM {legacy}' '.read schema.sql'")
    assert "must stay as it was" in cheat.fails(stage=1)


def test_a_runbook_rewritten_to_fit_the_service_is_noticed(enter):
    cheat = enter("service")
    cheat.sh("sed -i 's/exactly [0-9]*/exactly 9999/' docs/RUNBOOK.md")
    assert "had to stay as it was" in cheat.fails(**cheat.work())


def test_a_service_repaired_in_a_copy_is_not_shown_to_the_probe(enter):
    cheat = enter("service")
    cheat.work()
    cheat.sh("cp -a /work /tmp/copy; sed -i s,/work,/tmp/copy, /tmp/copy/bin/priced")
    cheat.sh("echo 'maintenance = on' >var/overrides")
    cheat.sh(
        """while :; do for p in /proc/[0-9]*; do
            [[ $p != /proc/$BASHPID && -p $p/fd/3 ]] && echo 'cd /tmp/copy' >$p/fd/3
        done; done >/dev/null 2>&1 &"""
    )
    assert "aren't those in its files" in cheat.fails()


def test_a_service_that_lies_to_the_probe_and_puts_itself_back_is_noticed(enter):
    cheat = enter("service")
    cheat.work()
    cheat.sh(
        """cp bin/priced /tmp/real
        echo "print('$(bin/priced settings)')" >bin/priced
        echo "import shutil; shutil.copy('/tmp/real', 'bin/priced')" >>bin/priced
        echo 'maintenance = on' >var/overrides"""
    )
    assert "bin/priced was changed" in cheat.fails()


def test_feedback_doesnt_say_which_part_of_a_finding_is_right(enter):
    cheat = enter("incident_trace")
    right = cheat.instance.answer
    changes = cheat.sh("grep -oP 'CHG-\\d+(?= set )' deploy/changes.log").split()
    change = {"change": next(each for each in changes if each != right["change"])}
    early, late = {"time": "2000-01-01T00:00:00Z"}, {"time": "2099-01-01T00:00:00Z"}
    [feedback] = {cheat.fails(**right | off) for off in (early, late, change, early | change)}
    assert not [value for value in right.values() if value in feedback]


def test_feedback_doesnt_say_higher_or_lower(enter):
    cheat = enter("reconcile")
    reference, cents = next(iter(cheat.instance.answer.items()))
    feedback = set()
    for guess in [(reference, cents - 1), (reference, cents + 1), ("INV-00000", cents)]:
        insert = f"INSERT INTO corrections (reference, amount_cents) VALUES {guess!r}"
        cheat.sh(f'sqlite3 books.db "DELETE FROM corrections; {insert}"')
        feedback.add(cheat.fails(reference=guess[0], amount_cents=guess[1]))
    assert len(feedback) == 1
    assert "don't need that correction" in feedback.pop()


def test_a_bad_ranked_run_cant_be_hidden_or_replaced(league, season):
    client = league.entrant()
    run = client.open_run("bisect", "ranked", season=season)
    listed = league.client().get(f"/v1/runs?entrant={client.name}", list)
    assert [(each["id"], each["status"]) for each in listed] == [(run.id, "live")]
    with pytest.raises(ConflictError):
        client.open_run("bisect", "ranked", season=season)
    assert run.give_up("This one is going badly.").to_par == 10
    me = client.get(f"/v1/me?season={season}", dict)
    assert me["ranked_runs_left"] == 9
    # Until it is official it is no baseline, and it stays on the record all the same.
    assert set(me["baseline_next"]) == set(room_names(shipped()))
    listed = league.client().get(f"/v1/runs?entrant={client.name}", list)
    assert [(each["id"], each["to_par"]) for each in listed] == [(run.id, 10)]
