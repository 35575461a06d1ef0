"""A loopback server with the endpoints of Ray's dashboard that the client uses, and injectable faults."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evonet.jobs.protocol import READY_LINE


class FakeDashboard(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []  # (method, path, headers)
        self.packages = {}
        self.jobs = {}
        self.seconds_per_megabyte = 0.0
        self.rejects_tokens = False  # as a cluster does whose authentication is disabled
        self.drops_response = lambda method, path: False
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def handle_request(self):
        self.server.requests.append((self.command, self.path, self.headers))
        status, payload = self._route(self._read_body())
        if self.server.drops_response(self.command, self.path):
            return
        content = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_PUT = do_POST = handle_request

    def log_message(self, *_):
        pass

    def _read_body(self):
        body = bytearray()
        while remaining := int(self.headers.get("Content-Length", 0)) - len(body):
            body += self.rfile.read(min(remaining, 2**20))
            time.sleep(self.server.seconds_per_megabyte)
        return bytes(body)

    def _route(self, body):
        if self.server.rejects_tokens and "Authorization" in self.headers:
            return 401, "unauthorized"
        jobs = self.server.jobs
        match self.command, self.path.split("/")[2:]:
            case "GET", ["version"]:
                return 200, {"ray_version": "2"}
            case "PUT", ["packages", "gcs", name]:
                self.server.packages[name] = body
                return 200, None
            case "POST", ["jobs", ""]:
                job = json.loads(body) | {"status": "SUCCEEDED"}
                return (
                    (200, None) if jobs.setdefault(job["submission_id"], job) is job else (500, "duplicate")
                )
            case "GET", ["jobs", ""]:
                return 200, list(jobs.values())
            case "GET", ["jobs", name] if name in jobs:
                return 200, jobs[name]
            case "GET", ["jobs", name, "logs"] if name in jobs:
                return 200, {"logs": f"{READY_LINE}\nFinished.\n"}
        return 404, "not found"
