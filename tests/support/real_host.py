"""What the drivers of the real hosts share: isolation, the scripted model, and ctxkeep inside."""

import sys

from isolation import Isolation
from scripted_model import Model, blocks, sent

API_KEY = "made-up-key-for-the-scripted-model"


class RealHost:
    """One session of a host, with its home, workspace, store and temporary files in `root`."""

    name = ""

    def __init__(self, root):
        self.root, self.isolation, self.model = root, Isolation(root), Model()
        self.url = self.isolation.serve(self.model)
        self.work, self.env = self.isolation.work, self.isolation.env
        self.env["CTXKEEP_HOME"] = str(root / "home")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()
        for cluster in self.root.rglob("*.cluster"):
            self.down(cluster.with_suffix(""))
        self.isolation.__exit__(*error)
        self.model.shutdown()
        self.model.server_close()

    def ctxkeep(self, *arguments, python=sys.executable):
        """The output of a command of ctxkeep's, which must succeed."""
        done = self.isolation.run(python, "-Pm", "ctxkeep", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def down(self, store):
        """Stop a store's cluster."""
        env = self.env | {"CTXKEEP_DB_PATH": str(store)}
        self.isolation.run(sys.executable, "-Pm", "ctxkeep", "down", env=env)

    def stop(self):
        """End the host's process, if it outlives a turn."""

    def send(self, text, **options):
        """Give the host an input, and wait for the end of the turn."""
        raise NotImplementedError

    def turn(self, text, *steps, **options):
        """The requests that the model got, from the user's input to the end of the turn."""
        before = len(self.model.requests)
        self.model.steps.extend(steps)
        self.send(text, **options)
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
        return self.isolation.processes(f"ctxkeep.{self.name}.bridge")
