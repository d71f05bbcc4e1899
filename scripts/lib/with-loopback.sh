#!/bin/sh -e
# Run a command in a new network namespace, whose loopback starts out down.
ip link set lo up
exec "$@"
