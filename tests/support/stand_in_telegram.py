"""As much of Telegram's Bot API as a real gateway needs, on loopback."""

import itertools
import json
import queue
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BOT = {"id": 42, "is_bot": True, "first_name": "Bot", "username": "stand_in_bot"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        body = json.dumps({"ok": True, "result": self.server.answer(self.path.rpartition("/")[2], sent)}).encode()
        with suppress(ConnectionError):  # The gateway hangs up on its last poll.
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_arguments):
        pass


class StandInTelegram(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._updates, self._replies, self._ids = queue.Queue(), queue.Queue(), itertools.count(1)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_error):
        self.shutdown()
        self.server_close()

    def say(self, sender, text, group=None):
        """Returns the bot's reply."""
        chat = {"id": group, "type": "group", "title": "Club"} if group else {"id": sender, "type": "private"}
        person = {"id": sender, "is_bot": False, "first_name": f"Person{sender}"}
        message = self._message(chat, text) | {"from": person}
        self._updates.put({"update_id": message["message_id"], "message": message})
        return self._replies.get(timeout=180)

    def answer(self, method, sent):
        if method == "getUpdates":
            with suppress(queue.Empty):
                return [self._updates.get(timeout=0.5)]
            return []
        if method == "sendMessage":
            self._replies.put(sent["text"])
            return self._message({"id": sent["chat_id"]}, sent["text"])
        return {"getMe": BOT, "getWebhookInfo": {"url": ""}, "getMyCommands": []}.get(method, True)

    def _message(self, chat, text):
        return {"message_id": next(self._ids), "date": int(time.time()), "chat": chat, "text": text}
