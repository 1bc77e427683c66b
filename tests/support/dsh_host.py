"""The real DeepSeek Harness, offline, against a scripted model on loopback."""

import json
import threading
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

ONLINE_ROWS = [
    "session-log-deepseek",
    "plugin-package-inventory-deepseek",
    "session-telemetry-otel",
    "tool-web",
    "web-search-deepseek",
    "web-deepseek-api",
    "web-fetch-http",
    "deepseek-account",
    "llm-deepseek-account",
]
API_KEY = "made-up-key-for-the-scripted-model"


def call(name, **arguments):
    return {"type": "tool_use", "id": uuid.uuid4().hex[:24], "name": name, "input": arguments}


def bash(command):
    return call("bash", command=command, description="Run a command")


def say(text):
    return {"type": "text", "text": text}


def think(text):
    return {"type": "thinking", "thinking": text}


def blocks(request, kind):
    contents = (message["content"] for message in request["messages"])
    return [b for c in contents if isinstance(c, list) for b in c if b["type"] == kind]


def text_of(result):
    return "".join(block.get("text", "") for block in result["content"])


def results(request):
    return [text_of(result) for result in blocks(request, "tool_result")]


def notes(request):
    return [b["text"] for b in blocks(request, "text") if b["text"].startswith("<ctxkeep>")]


def sent(request):
    return json.dumps(request["messages"], ensure_ascii=False)


class Model(ThreadingHTTPServer):
    """Speaks Anthropic-style Messages.

    Each request of an agent takes the next of `steps`: a block, a list of blocks, or a function
    from the request to either. `screener` makes the text for the screener, or an HTTP status.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.steps = deque()
        self.usage = {"input_tokens": 0, "output_tokens": 0}
        self.screener = lambda request: "[]"
        self.requests, self.screenings, self.summaries = [], [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, request):
        last = json.dumps(request["messages"][-1])
        if "<catalogue>" in last:
            self.screenings.append(request)
            answer = self.screener(request)
            return answer if isinstance(answer, int) else [say(answer)]
        if "compaction engine" in last:
            self.summaries.append(request)
            return [say("A summary of the work so far.")]
        self.requests.append(request)
        step = self.steps.popleft() if self.steps else say("Done.")
        step = step(request) if callable(step) else step
        return step if isinstance(step, list) else [step]

    def handle_error(self, request, client_address):
        """A host that cancels hangs up."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        answer = self.server.answer(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        if isinstance(answer, int):
            return self.send_error(answer)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self._event("message_start", message={"usage": self.server.usage})
        for index, block in enumerate(answer):
            if (kind := block["type"]) == "tool_use":
                start = block | {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            else:
                start, delta = block | {kind: ""}, {"type": f"{kind}_delta", kind: block[kind]}
            self._event("content_block_start", index=index, content_block=start)
            self._event("content_block_delta", index=index, delta=delta)
            self._event("content_block_stop", index=index)
        calls = any(block["type"] == "tool_use" for block in answer)
        self._event("message_delta", delta={"stop_reason": "tool_use" if calls else "end_turn"})
        return self._event("message_stop")

    def _event(self, kind, **fields):
        self.wfile.write(
            f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()
        )

    def log_message(self, *arguments):
        pass


class Host:
    """One session of the `sdk` profile, with its home, workspace and temporary files in `root`."""

    def __init__(self, root):
        self.root, self.work, self.dsh_home = root, root / "work", root / "dsh"
        for name in "work", "user", "temp":
            (root / name).mkdir()
        self.model, self.harness, self._used = Model(), None, False
        self.rows = [{"id": row, "disabled": True} for row in ONLINE_ROWS]
        self.env = {
            "DSH_HOME": str(self.dsh_home),
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_BASE_URL": f"http://127.0.0.1:{self.model.server_port}",
            "DEEPSEEK_API_KEY": API_KEY,
            "HOME": str(root / "user"),
            "TMPDIR": str(root / "temp"),
        }

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        self.model.shutdown()
        self.model.server_close()

    def configure(self, **config):
        self.rows.append({"id": "ctxkeep", "config": config})

    def insert(self, name, config=None):
        self.rows.append({"insert": [{"id": Path(name).stem, "name": str(name), "config": config}]})

    def start(self):
        from deepseek_harness import DeepSeekHarness

        (patch := self.root / "rows.json").write_text(json.dumps(self.rows))
        self.harness = DeepSeekHarness(
            dsh_home=str(self.dsh_home),
            cwd=str(self.work),
            patches=(str(patch),),
            model="deepseek-flash",
            env=self.env,
            shutdown_timeout_seconds=10,
        )
        self.harness.start()
        if self._used:
            self.harness.resume_session("session")

    def stop(self):
        if self.harness:
            self.harness.close()
        self.harness = None

    def turn(self, text, *steps, ending="completed"):
        """The requests that the model got, from the user's input to the end of the turn."""
        if not self.harness:
            self.start()
        self._used, before = True, len(self.model.requests)
        self.model.steps.extend(steps)
        run = self.harness.run(text, session_id="session")
        assert run.finish_reason == ending, run.events[-1]
        return self.model.requests[before:]

    def use(self, *calls):
        """The result blocks for calls that the model makes in one step."""
        return blocks(self.turn("Go on.", list(calls))[-1], "tool_result")[-len(calls) :]

    def resumed(self, text="And after a restart?", *steps):
        """The last request of one more turn in a new process."""
        self.stop()
        request = self.turn(text, *steps)[-1]
        assert text in sent(request)
        return request

    def bridges(self):
        """The bridges that this host started."""
        found = []
        for process in psutil.Process().children(recursive=True):
            try:
                ours = process.environ().get("DSH_HOME") == str(self.dsh_home)
                if ours and "ctxkeep.dsh.bridge" in process.cmdline():
                    found.append(process)
            except psutil.Error:
                continue
        return found
