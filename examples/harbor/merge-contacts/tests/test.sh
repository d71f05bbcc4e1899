#!/bin/bash
reward=0
sort /home/clerk/contacts.txt | diff - /tests/expected.txt && reward=1
echo "{\"reward\": $reward}" >/logs/verifier/reward.json
