"""An OpenAI-compatible server on loopback that answers as a test tells it to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ModelServer(ThreadingHTTPServer):
    """`script(handler, body)` answers each request, with one of the handler's methods."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = lambda handler, body: handler.say("[]")
        self.requests = []
        self.paths = []
        self.authorizations = []
        self.asked = threading.Event()
        self.hung_up = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def answers(self, text):
        self.script = lambda handler, body: handler.say(text)

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.requests]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.paths.append(self.path)
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.authorizations.append(self.headers["Authorization"])
        self.server.asked.set()
        try:
            self.server.script(self, body)
        except OSError:
            self.server.hung_up.set()

    def say(self, text, finish="stop", **fields):
        message = {"role": "assistant", "content": text, **fields}
        self.send(
            200, json.dumps({"choices": [{"message": message, "finish_reason": finish}]}).encode()
        )

    def send(self, status, data=b"{}", kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def stay_silent(self):
        self.rfile.read(1)
        self.server.hung_up.set()

    def drip(self):
        self.send_response(200)
        self.end_headers()
        while not self.server.hung_up.wait(0.05):
            self.wfile.write(b" ")

    def log_message(self, *arguments):
        pass
