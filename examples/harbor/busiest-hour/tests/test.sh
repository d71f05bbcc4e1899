#!/bin/bash
apt-get update
apt-get install -y --no-install-recommends python3-pytest

if python3 -m pytest /tests/test_outputs.py -rA; then
    echo 1 >/logs/verifier/reward.txt
else
    echo 0 >/logs/verifier/reward.txt
fi
