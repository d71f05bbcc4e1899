"""The programs of the room: the service, what may squat on its port, and the client that probes."""

SERVICE = '''\
#!/usr/bin/env python3
"""The price service. Usage: bin/priced start | stop | settings"""

import hashlib
import os
import signal
import socket
import sys
import time

NUMBERS = ("port", "workers", "cache_mb", "memory_mb", "retire_after")
TEXTS = ("release", "key_file", "spool_dir", "maintenance")
PID_FILE = "run/priced.pid"


def log(message):
    with open("log/priced.log", "a") as file:
        print(message, file=file)


def refuse(reason):
    log(f"error: {reason}")
    sys.exit("priced: failed; see log/priced.log")


def read(path):
    try:
        with open(path) as file:
            return file.read()
    except OSError as error:
        refuse(f"can't read {path}: {error.strerror}")


def load_settings():
    drop_ins = sorted(os.listdir("etc/conf.d")) if os.path.isdir("etc/conf.d") else []
    paths = ["etc/priced.conf", *(f"etc/conf.d/{n}" for n in drop_ins if n.endswith(".conf"))]
    if os.path.exists("var/overrides"):
        paths.append("var/overrides")
    settings = {}
    for path in paths:
        for line in read(path).splitlines():
            name, _, value = (part.strip() for part in line.partition("#")[0].partition("="))
            if name in NUMBERS and not value.isdecimal():
                refuse(f"{name} must be a whole number, not {value!r}")
            if name in NUMBERS + TEXTS:
                settings[name] = str(int(value)) if name in NUMBERS else value
            elif name:
                refuse(f"unknown setting {name!r}")
    for name in NUMBERS + TEXTS:
        if name not in settings:
            refuse(f"{name} is not set")
    if settings["maintenance"] not in ("on", "off"):
        refuse("maintenance must be on or off")
    return settings


def describe(settings):
    return " ".join(f"{name}={settings[name]}" for name in NUMBERS + TEXTS)


def start():
    settings = load_settings()
    if os.path.exists(PID_FILE):
        refuse(f"{PID_FILE} exists: is another copy running?")
    needed = int(settings["workers"]) * int(settings["cache_mb"])
    if needed > int(settings["memory_mb"]):
        refuse(f"the workers' caches need {needed} MB, which is more than memory_mb")
    if not os.path.isdir(settings["spool_dir"]):
        refuse(f"the spool folder {settings['spool_dir']} doesn't exist")
    key = read(settings["key_file"]).strip()
    if os.stat(settings["key_file"]).st_mode & 0o077:
        refuse(f"{settings['key_file']} is open to other users")
    rows = read(f"releases/{settings['release']}/prices.csv").splitlines()
    prices = dict(row.split(",") for row in rows)
    try:
        listener = socket.create_server(("127.0.0.1", int(settings["port"])))
    except (OSError, OverflowError) as error:
        refuse(f"can't listen on port {settings['port']}: {error}")

    if pid := os.fork():
        with open(PID_FILE, "w") as file:
            print(pid, file=file)
        log(f"started on port {settings['port']}")
        print(f"priced: started as process {pid}")
        return
    os.setsid()
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    served = 0
    while served < int(settings["retire_after"]) or settings["retire_after"] == "0":
        served += 1
        try:
            with listener.accept()[0] as client:
                client.settimeout(3)
                answer(client, settings, prices, key)
        except (OSError, IndexError, ValueError):
            log("dropped a bad request")
    log(f"retiring after {served} requests")
    os.remove(PID_FILE)


def answer(client, settings, prices, key):
    with client.makefile() as request:
        path = request.readline().split()[1]
        while request.readline().strip():
            pass
    item = path.removeprefix("/price/")
    if path == "/settings":
        status, body = "200 OK", describe(settings)
    elif settings["maintenance"] == "on":
        status, body = "503 Service Unavailable", "down for maintenance"
    elif item in prices:
        signature = hashlib.sha256(f"{key}:{item}:{prices[item]}".encode()).hexdigest()[:16]
        status, body = "200 OK", f"{item} {prices[item]} {signature}"
    else:
        status, body = "404 Not Found", "no such item"
    client.sendall(f"HTTP/1.0 {status}\\r\\n\\r\\n{body}\\n".encode())


def is_running(pid):
    try:
        with open(f"/proc/{pid}/cmdline") as file:
            return "priced" in file.read()
    except OSError:
        return False


def stop():
    pid = read(PID_FILE).strip()
    if not is_running(pid):
        refuse(f"{PID_FILE} names process {pid}, which is not this service")
    os.kill(int(pid), signal.SIGKILL)
    while os.path.exists(f"/proc/{pid}"):
        time.sleep(0.005)
    os.remove(PID_FILE)
    log("stopped")


os.chdir("/work")
if sys.argv[1:] == ["start"]:
    start()
elif sys.argv[1:] == ["stop"]:
    stop()
elif sys.argv[1:] == ["settings"]:
    print(describe(load_settings()))
else:
    sys.exit(__doc__)
'''

# It imports _socket, not socket, to start in a third of the time.
PLACEHOLDER = '''\
"""Holds a port during an outage, and answers every request with an apology."""

import _socket
import os
import sys

listener = _socket.socket()
listener.setsockopt(_socket.SOL_SOCKET, _socket.SO_REUSEADDR, 1)
listener.bind(("127.0.0.1", int(sys.argv[1])))
listener.listen()
if os.fork():
    sys.exit()
os.setsid()
while True:
    client = _socket.socket(fileno=listener._accept()[0])
    try:
        request = b""
        while b"\\r\\n\\r\\n" not in request and (more := client.recv(4096)):
            request += more
        client.sendall(b"HTTP/1.0 502 Bad Gateway\\r\\n\\r\\nplaceholder: back soon\\n")
    except OSError:
        pass
    client.close()
'''

NO_ANSWER = "no answer"

CLIENT = f"""\
trap '' PIPE
for path in $paths; do
    body=
    {{
        printf 'GET %s HTTP/1.0\\r\\n\\r\\n' "$path" >&3
        while read -r line <&3; do body=$line; done
    }} 3<>"/dev/tcp/127.0.0.1/$port"
    echo "${{body:-{NO_ANSWER}}}"
done 2>/dev/null
"""
