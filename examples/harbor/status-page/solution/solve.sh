#!/bin/bash
echo 'all is well' >/srv/status
busybox httpd -p 127.0.0.1:8080 -h /srv
