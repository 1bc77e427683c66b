"""What the drivers of Claude Code and Codex share. Each turn is one run of the host's program."""

import sys
from collections import deque

from harness import need
from isolation import Isolation
from scripted_model import Model

BUILD_ERROR = "cart.c:31:38: error: expected expression before the closing brace"
BUILD_DETAIL = "module_5000.c"  # in a line like all the others
DETAILS_LINE = "to object number 7308"
TOKEN = "ghp_" + "Zx81Kq3vB7mN0pLw5TyUc9RdE2fGh4JsA6oI"


class CliHost(Isolation):
    """A host's program, on `PATH`, in a git project, with a scripted model at `url`."""

    def __init__(self, root, program):
        need(program.exists(), f"{program.name}, which .ci/hosts installs")
        super().__init__(root)
        self.python = sys.executable
        self.model = Model(side_requests=False)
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
        first, self.model.steps = len(self.model.requests), deque(steps)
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
