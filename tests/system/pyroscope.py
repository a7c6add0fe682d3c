"""A stand-in for Pyroscope on loopback, with its default limits and a pprof reader of its own."""
import base64
import gzip
import json
import re
import threading
import time
import uuid
from collections import Counter, defaultdict, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import wait_until

PATH = "/push.v1.PusherService/Push"
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]*")
Sample = namedtuple("Sample", "stack count weight labels")
Push = namedtuple("Push", "labels types time_ns samples")
Request = namedtuple("Request", "time path headers body")


class Refusal(Exception):
    """Its arguments are a status and a message, and perhaps headers."""


def varints(data):
    value = shift = 0
    for byte in data:
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield value
            value = shift = 0


def fields(data):
    found, at = defaultdict(list), 0

    def number():
        nonlocal at
        start = at
        while data[at] > 127:
            at += 1
        at += 1
        return next(varints(data[start:at]))

    while at < len(data):
        tag, value = number(), number()
        if tag & 7 == 2:
            value, at = data[at:at + value], at + value
        found[tag >> 3].append(value)
    return found


def one(message, number):
    return (message[number] or [0])[-1]


def require(condition, message, status=400):
    if not condition:
        raise Refusal(status, message)


class Pyroscope(ThreadingHTTPServer):
    """`trouble`, if set, gets each request first, and may raise a Refusal or wait."""

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self.server_port}"
        self.requests, self.pushes, self.refusals = [], [], []
        self.trouble = None
        self.max_samples, self.max_bytes, self.max_age = 16000, 4 << 20, 3600

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """A daemon that stops breaks its connection."""

    def wait_until(self, condition):
        wait_until(condition, lambda: self.refusals[-3:])

    def stacks(self, name="process_cpu"):
        """What a query would show: of a series' profiles of one millisecond, only the first."""
        total, seen = Counter(), set()
        for push in self.pushes:
            key = (*sorted(push.labels.items()), push.time_ns // 10 ** 6)
            for sample in push.samples if push.labels["__name__"] == name else []:
                total[sample.stack] += sample.count * (key not in seen)
            seen.add(key)
        return total

    def take(self, request):
        self.requests.append(request)
        if self.trouble:
            self.trouble(request)
        require(request.path == PATH, "not found", 404)
        require(request.headers["Content-Type"] == "application/json", "bad type", 415)
        for series in json.loads(request.body)["series"]:
            labels = {label["name"]: label["value"] for label in series["labels"]}
            require(len(labels) == len(series["labels"]), "duplicate label name")
            for sample in series["samples"]:
                uuid.UUID(sample["ID"])
                plain = gzip.decompress(base64.b64decode(sample["rawProfile"], validate=True))
                self.pushes.append(self.read(labels, plain))

    def read(self, labels, plain):
        require(len(plain) <= 2 << 20, "push rate limit exceeded", 429)
        require(len(plain) <= self.max_bytes, "exceeds the size limit (max_profile_size_byte)")
        profile = fields(plain)
        require(len(profile[2]) <= self.max_samples,
                "exceeds the samples count limit (max_profile_stacktrace_samples)")
        require(time.time() - self.max_age < one(profile, 9) / 1e9 < time.time() + 600,
                "outside of ingestion window")
        require(NAME.fullmatch(labels["__name__"]) and labels["service_name"], "invalid labels")
        strings = [text.decode() for text in profile[6]]
        types = [(strings[one(kind, 1)], strings[one(kind, 2)]) for kind in map(fields, profile[1])]
        require(all(NAME.fullmatch(name) for name, _ in types), "bad sample type")
        functions = {one(f, 1): strings[one(f, 2)] for f in map(fields, profile[5])}
        places = {one(at, 1): ";".join(functions[one(fields(line), 1)] for line in at[4][::-1])
                  for at in map(fields, profile[4])}
        samples = []
        for sample in map(fields, profile[2]):
            own = {strings[one(pair, 1)]: strings[one(pair, 2)] for pair in map(fields, sample[3])}
            require(len(labels) + len(own) <= 30 and not own.keys() & labels, "too many labels")
            require(all(NAME.fullmatch(name) and len(value.encode()) <= 2048
                        for name, value in {**labels, **own}.items()), "invalid labels")
            # It drops the leaves of a deep stack, and does not complain.
            kept = list(varints(sample[1][0]))[::-1][:1000]
            samples.append(Sample(";".join(places[i] for i in kept), *varints(sample[2][0]), own))
        return Push(labels, types, one(profile, 9), samples)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, answer, headers = 200, {}, {}
        try:
            self.server.take(Request(time.monotonic(), self.path, self.headers, body))
        except Refusal as refusal:
            status, message, headers = (*refusal.args, {})[:3]
            answer = {"code": "refused", "message": message}
            self.server.refusals.append(message)
        text = json.dumps(answer).encode()
        self.send_response(status)
        for header in {"Content-Type": "application/json", "Content-Length": len(text),
                       **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST

    def log_message(self, *details):
        pass
