from bashpar.kit import Instance

SETUP = """\
initdb -D data --no-sync >/dev/null && pg_ctl -D data -o '-k /tmp' -l /tmp/log -w start &&
psql -h /tmp postgres -c 'CREATE TABLE stock AS SELECT 0 AS crates'"""


def generate(dice, dials):
    crates = dice.between(10**6, 10**9)
    return Instance(
        brief="Set stock.crates, in the database postgres at /tmp, to the number in count.txt.",
        files={"count.txt": str(crates)},
        evidence=[["count.txt"]],
        answer=crates,
        setup=SETUP,
        probes={"crates": "psql -XAt -h /tmp postgres -c 'SELECT crates FROM stock'"},
    )
