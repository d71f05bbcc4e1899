"""Harbor's oracle in a process of its own: reads a task's folder from stdin, and prints its time.

The time runs to the verdict, without Harbor's imports or its clearing up.
"""

import asyncio
import json
import os
import sys
import tempfile
from pathlib import Path


async def seconds_to_verdict(task):
    from harbor.models.trial.config import TrialConfig
    from harbor.trial.trial import Trial

    with tempfile.TemporaryDirectory() as folder:
        settings = {"task": {"path": task}, "agent": {"name": "oracle"}, "trials_dir": Path(folder)}
        trial = await Trial.create(TrialConfig(**settings, environment={"delete": False}))
        result = await trial.run()
    assert not result.exception_info, result.exception_info
    assert result.verifier_result.rewards == {"reward": 1}
    return (result.verifier.finished_at - result.started_at).total_seconds()


if __name__ == "__main__":
    os.environ["HARBOR_TELEMETRY"] = "0"
    results, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        print(json.dumps(asyncio.run(seconds_to_verdict(line.strip()))), file=results, flush=True)
