"""A development server for a box: files, hot reload over a WebSocket, and an echo of requests."""

import base64
import hashlib
import json
import os
import sys
import time
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.headers["Upgrade"]:
            self.report_changes()
        elif self.path.startswith("/echo"):
            self.do_POST()
        else:
            super().do_GET()

    def do_POST(self):
        """Echo the request. Its query's `set` fields are the answer's headers, as NAME:VALUE."""
        if self.path == "/lines":
            return self.echo_lines()
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        text = json.dumps({"path": self.path, "headers": dict(self.headers), "body": body}).encode()
        self.send_response(200)
        for name, value in parse_qsl(urlsplit(self.path).query):
            if name == "set":
                self.send_header(*value.split(":", 1))
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def echo_lines(self):
        """Answer each line as it comes, up to the line `stop`."""
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        for line in iter(self.rfile.readline, b"stop\n"):
            self.wfile.write(line)

    def report_changes(self):
        """Send what the file `version` holds, whenever that changes."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
        self.send_header("Sec-WebSocket-Accept", accept.decode())
        self.end_headers()
        sent = b""
        while os.path.exists("version"):
            with open("version", "rb") as file:
                now = file.read()
            if now != sent:
                self.wfile.write(bytes([0x81, len(now)]) + now)
                sent = now
            time.sleep(0.02)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
    print("listening")
    server.serve_forever()
