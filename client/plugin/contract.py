"""What the JavaScript must know before Python runs, or without it.

After a change to the tools, `python -m ctxkeep.plugin.contract` writes js/contract.json again.
"""

import json
from typing import get_args

from ctxkeep import tools
from ctxkeep.common.output.capture import SHORT
from ctxkeep.common.settings import Language
from ctxkeep.plugin import compaction
from ctxkeep.plugin.copies import SHARED
from ctxkeep.plugin.results import OUTPUT_TOOLS

PROTOCOL = 3  # of the channel; a host's copy of the plugin can be older than this package


def render() -> str:
    """The text of contract.json."""
    languages = get_args(Language)
    contract = {
        "protocol": PROTOCOL,
        "short": SHORT,
        "outputTools": OUTPUT_TOOLS,
        "readOnly": [name for name, tool in tools.TOOLS.items() if tool.read_only],
        "tools": {name: tools.definitions(name, conversation=True) for name in languages},
        "failed": tools.FAILED._asdict(),
        "compaction": {name: compaction.phrases(name) for name in languages},
    }
    return json.dumps(contract, ensure_ascii=False, indent=2) + "\n"


if __name__ == "__main__":
    (SHARED / "contract.json").write_text(render(), encoding="utf-8", newline="\n")
