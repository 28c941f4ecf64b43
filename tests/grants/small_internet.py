"""Runs cells on a network that holds one resolver and one web site, and leads nowhere else.

Start it as root of new user, mount and network namespaces, with a folder that has `site`,
`cert.pem` and `key.pem`. It reads {"kernel", "prefix", "cells"} and prints {"results", "asked"}.
"""

import functools
import http.server
import json
import socket
import ssl
import subprocess
import sys
import threading
from pathlib import Path

from willing_person import notebook

SITE = "203.0.113.10"  # an address for documentation
asked = []


def resolve(server):
    """Give every name the site's address, but for those that begin with `inner`."""
    while True:
        query, sender = server.recvfrom(1500)
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += 1 + query[at]
        asked.append(".".join(labels))
        is_a = query[at + 1 : at + 3] == b"\0\1"
        address = socket.inet_aton("127.0.0.1" if labels[0] == "inner" else SITE)
        head = query[:2] + bytes([0x85, 0x80, 0, 1, 0, is_a, 0, 0, 0, 0])
        answer = bytes([0xC0, 12, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4]) + address if is_a else b""
        server.sendto(head + query[12 : at + 5] + answer, sender)


def main(folder):
    assert socket.if_nameindex()[0][1] == "lo"
    assert not subprocess.check_output(["ip", "address", "show", "up"]), "not a new network"
    (folder / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    subprocess.run(["mount", "--bind", folder / "resolv.conf", "/etc/resolv.conf"], check=True)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", SITE, "dev", "lo"], check=True)

    resolver = socket.socket(type=socket.SOCK_DGRAM)
    resolver.bind(("127.0.0.1", 53))
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder / "site")
    plain, secure = (http.server.ThreadingHTTPServer(("", port), files) for port in (80, 443))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    secure.socket = context.wrap_socket(secure.socket, True, do_handshake_on_connect=False)
    for serve in (lambda: resolve(resolver), plain.serve_forever, secure.serve_forever):
        threading.Thread(target=serve, daemon=True).start()

    request = json.load(sys.stdin)
    asked.clear()
    with notebook(request["kernel"], request["prefix"]) as run:
        results = [run(cell) for cell in request["cells"]]
    json.dump({"results": results, "asked": asked}, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
