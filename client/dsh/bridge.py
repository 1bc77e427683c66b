"""The bridge for DeepSeek Harness."""

from functools import partial

from ctxkeep import tools
from ctxkeep.dsh import results, sandbox, sessions
from ctxkeep.dsh.row import row_settings
from ctxkeep.plugin.bridge import Adapter, serve
from ctxkeep.plugin.channel import HostRequest, Json
from ctxkeep.plugin.results import replacement


def _run_command(context: tools.Context, request: Json, host_request: HostRequest) -> tools.Answer:
    return sandbox.run(context, request.get("arguments"), request.get("shell"), host_request.ask)


def main() -> None:
    """Serve the host on standard input and output, until it goes."""
    serve(
        Adapter(
            "dsh", partial(replacement, results.unwrap), sessions.RULES, row_settings, _run_command
        )
    )


if __name__ == "__main__":
    main()
