"""What the drivers of Claude Code and Codex share: an isolated host, and a model on a script."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import need
from isolation import Isolation

BUILD_ERROR = "cart.c:31:38: error: expected expression before the closing brace"
BUILD_DETAIL = "module_5000.c"  # in a line like all the others
DETAILS_LINE = "to object number 7308"
TOKEN = "ghp_" + "Zx81Kq3vB7mN0pLw5TyUc9RdE2fGh4JsA6oI"


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with the next of `steps`, as the events that `encode` makes of it.

    A step can be a function of the request. After the last step the model says that it is done.
    """

    def __init__(self, encode):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.encode, self.steps, self.requests = encode, [], []

    def answer(self, request):
        self.requests.append(request)
        step = self.steps.pop(0) if self.steps else "Done."
        return self.encode(step(request) if callable(step) else step, len(self.requests))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        events = self.server.answer(request)
        body = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class ScriptedHost(Isolation):
    """A host's program, on `PATH`, in a git project, with a scripted model at `url`."""

    def __init__(self, root, program, encode):
        need(program.exists(), f"{program.name}, which .ci/hosts installs")
        super().__init__(root)
        self.python = sys.executable
        self.model = ScriptedModel(encode)
        self.url = self.serve(self.model)
        self.env["PATH"] = f"{program.parent}:{self.env['PATH']}"
        self.run("git", "init", "-q", check=True)

    def __exit__(self, *error):
        self.model.shutdown()
        self.model.server_close()
        super().__exit__(*error)

    def ctxkeep(self, *arguments):
        return self.run(self.python, "-m", "ctxkeep", *arguments)

    def play(self, argv, steps):
        """Run the host until the model has taken its steps. Returns the requests of that run."""
        first, self.model.steps = len(self.model.requests), list(steps)
        done = self.run(*argv, timeout=150)
        assert done.returncode == 0, done.stdout + done.stderr
        assert not self.model.steps, done.stdout + done.stderr
        return self.model.requests[first:]

    def write_build(self):
        """A command that prints 300 KB, with an error in the middle and a token, and fails."""
        lines = [f"compiled module_{n}.c to object number {n * 7919 % 10007}" for n in range(7000)]
        lines[3500], lines[5200] = BUILD_ERROR, f"token={TOKEN}"
        (self.work / "build.sh").write_text("cat <<END\n" + "\n".join(lines) + "\nEND\nexit 2\n")
        return "sh build.sh"

    def write_diff(self):
        """A command that prints a diff of 10 KB, and that diff."""
        source = self.work / "cart.py"
        for version in 0, 1:
            if version:
                self.run("git", "add", source, check=True)
            source.write_text("".join(f"price_{n} = total({n}, {version})\n" for n in range(200)))
        return "git diff", self.run("git", "diff").stdout
