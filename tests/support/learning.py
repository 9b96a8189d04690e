"""A scripted model for the learner."""

import json
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def item(text, quote, kind="profile", **more):
    return {"kind": kind, "text": text, "quote": quote, "project": False, "until": None, "replaces": []} | more


def reply(*items, summary=""):
    return json.dumps({"items": items, "summary": summary}, ensure_ascii=False)


def learned(memory, *, history=False):
    return sorted(one.text for one in memory.admin.facts(history=history) if one.traits.author == "learner")


def let_chats_go_quiet(paths, seconds=3600):
    with closing(sqlite3.connect(paths.archive, timeout=20)) as db, db:
        db.execute("UPDATE records SET at = at - ?", (seconds,))
        db.execute("UPDATE items SET ended_at = ended_at - ?", (seconds,))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"path": self.path, "key": self.headers["Authorization"]})
        answer = self.server.replies.pop(0) if self.server.replies else reply()
        answer = answer() if callable(answer) else answer
        status, answer = (answer, "") if isinstance(answer, int) else (200, answer)
        body = json.dumps({"choices": [{"message": {"content": answer}}], "usage": self.server.usage}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        pass


class ScriptedModel(ThreadingHTTPServer):
    """Each of `replies` is a text, an HTTP status, or a function that gives one."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.requests, self.replies, self.usage = [], [], None
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_error):
        self.shutdown()
        self.server_close()

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]
