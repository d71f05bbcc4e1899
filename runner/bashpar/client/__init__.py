"""The Python client.

with Client() as client:                 # BASHPAR_URL and BASHPAR_TOKEN, or `bashpar join`
    run = client.open_run("main", seed=7)
    print(run.room.brief, run.bash("ls").output)
"""

from bashpar.client.client import Client, Run

__all__ = ["Client", "Run"]
