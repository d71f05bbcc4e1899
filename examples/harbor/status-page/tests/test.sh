#!/bin/bash
reward=0
[[ $(busybox wget -Y off -qO- http://127.0.0.1:8080/status) == 'all is well' ]] && reward=1
echo $reward >/logs/verifier/reward.txt
