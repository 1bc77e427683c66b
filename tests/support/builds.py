"""Output for a host's own shell to print."""

import sys

ERROR = "src/cart.c:41:9: error: 'total' undeclared (first use in this function)"
# Long enough for a digest, and too short for any host to cut.
LONG_COMMAND = "seq -f 'step %g is done' 1500"
LONG_OUTPUT = "".join(f"step {n} is done\n" for n in range(1, 1501))
MCP_SERVER = [
    sys.executable,
    "-c",
    """from mcp.server.mcpserver import MCPServer
server = MCPServer("files")
for name in "dump", "read_file":
    server.tool(name, structured_output=False)(lambda: "".join(f"row {n}\\n" for n in range(3000)))
server.run()
""",
]
# OpenCode stops reading when a command exits, so this waits until the host's file has the end.
_SCRIPT = """cat build.log
until grep -qs "unit 8999 of" "$TMPDIR"/pi-bash-* ~/.local/share/opencode/tool-output/*
do sleep .02; done
exit 2
"""


def failed_build(folder):
    """A command that prints 300 KB, with its error in the middle, and fails."""
    lines = [f"compiling unit {n} of the project" for n in range(9000)]
    lines[2000] += " ZEBRA7"
    lines.insert(4500, ERROR)
    (folder / "build.log").write_text("\n".join(lines) + "\n")
    (folder / "build.sh").write_text(_SCRIPT)
    return "sh build.sh"
