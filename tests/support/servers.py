"""Servers on loopback: a base for mocks, a web server, and a proxy that adds faults."""

import http.client
import itertools
import os
import re
import socket
import ssl
import struct
import subprocess
import threading
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    port: int

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    fault: str = ""
    """"reset" and "stall" send nothing; "short" and "stall midway" half of the body."""


def s3_error(status, code, more=""):
    return Reply(status, f"<Error><Code>{code}</Code>{more}</Error>".encode())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.requests.append(request)
        reply = self.server.respond(request)
        if reply.fault not in ("reset", "stall"):
            self.send_response_only(reply.status)
            for name, value in ({"Content-Length": len(reply.body)} | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(reply.body[: len(reply.body) // 2] if reply.fault else reply.body)
        if reply.fault.startswith("stall"):
            self.server.closing.wait()
        if reply.fault == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        self.close_connection = bool(reply.fault)

    do_GET = do_HEAD = do_PUT = do_POST = do_CONNECT = serve


class Server(ThreadingHTTPServer):
    """Answers with `respond`, which a test may replace, and keeps all requests."""

    request_queue_size = 1024

    def __init__(self, respond, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.respond, self.requests, self.closing = respond, [], threading.Event()
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, request, address):
        pass  # clients hang up on stragglers

    def close(self):
        self.closing.set()
        self.shutdown()
        self.socket.close()


def system_only():
    """Another libcurl brings its own OpenSSL and its own certificates."""
    return os.environ | {"LD_PRELOAD": ""}


def make_certificate(pem):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -addext subjectAltName=IP:127.0.0.1"
    more = ["-subj", f"/CN={pem.stem}", "-keyout", pem, "-out", pem]
    subprocess.run([*command.split(), *more], check=True, capture_output=True, env=system_only())
    return pem


def send_range(request, data, etag='"1"'):
    if request.headers.get("If-Match", etag) != etag:
        return Reply(412)
    if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", ""))):
        return Reply(200, data, {"ETag": etag})
    first, last = int(wanted[1]), min(int(wanted[2]), len(data) - 1)
    if first > last:
        return Reply(416)
    headers = {"ETag": etag, "Content-Range": f"bytes {first}-{last}/{len(data)}"}
    return Reply(206, data[first : last + 1], headers)


def files_in(root, has_index=True):
    def respond(request):
        path = root / request.path.lstrip("/")
        if path.is_file():
            return send_range(request, path.read_bytes(), f'"{path.stat().st_mtime_ns}"')
        if not path.is_dir() or not has_index:
            return Reply(404)
        if not request.path.endswith("/"):
            return Reply(301, headers={"Location": f"{request.target}/"})
        names = ["../", "?sort=name", *(quote(p.name) + "/" * p.is_dir() for p in path.iterdir())]
        return Reply(200, "".join(f'<a href="{name}">link</a>' for name in names).encode())

    return respond


def faulty(respond):
    """Cuts, resets and refuses some of the replies, but never the same request twice running."""
    turns, spared = itertools.count(), set()

    def respond_badly(request):
        reply, key = respond(request), (request.target, request.headers.get("Range"))
        turn = next(turns) % 9
        if key in spared or reply.status != 206 or turn not in (1, 4, 7):
            spared.discard(key)
            return reply
        spared.add(key)
        return Reply(503) if turn == 7 else replace(reply, fault="short" if turn == 1 else "reset")

    return respond_badly


def proxy_to(url):
    """Passes requests on untouched, but as AWS does, demands the hash of a signed one's body."""
    own = threading.local()

    def respond(request):
        if "Authorization" in request.headers and "x-amz-content-sha256" not in request.headers:
            return s3_error(400, "InvalidRequest")
        if not hasattr(own, "connection"):
            own.connection = http.client.HTTPConnection(urlsplit(url).netloc)
        own.connection.request(request.method, request.target, headers=dict(request.headers))
        reply = own.connection.getresponse()
        return Reply(reply.status, reply.read(), dict(reply.headers))

    return respond
