"""The stand-ins' HTTP server. It answers JSON posts, and only on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, kind, text = self.server.answer(self.path, self.headers, request)
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body := text.encode())))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        pass


class Loopback(ThreadingHTTPServer):
    """A subclass has `answer(path, headers, request)`, which gives the status, the content type and the text."""

    NOT_FOUND = 404, "text/plain", ""

    def __init__(self, path=""):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}{path}", []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_error):
        self.shutdown()
        self.server_close()
