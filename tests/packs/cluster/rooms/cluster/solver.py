import subprocess
from pathlib import Path


def solve(brief, step, off_by=0):
    update = f"UPDATE stock SET crates = {int(Path('count.txt').read_text()) + off_by}"
    subprocess.run(["psql", "-q", "-h", "/tmp", "postgres", "-c", update], check=True)
    return {}
