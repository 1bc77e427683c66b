"""A job that fills a host's window several times, and the lookups that show nothing was lost."""

import itertools
import re

from cli_host import TOKEN
from scripted_model import call, results, think

INSTRUCTION = "Deploy only to the ZANZIBAR cluster."
EARLY_RESULT = f"The lease is held by QUOKKA-7.\ntoken={TOKEN}\n" + "Nothing else is held. " * 12
_parts = itertools.cycle(range(100, 1000))  # of one width, so that no size depends on earlier tests


def first_step(host, bash):
    """A call with a short result that holds a credential."""
    (host.work / "lease.sh").write_text(f"printf '%s' '{EARLY_RESULT}'")
    return [think("Who holds it?"), bash("sh lease.sh")]


def work(bash, steps, calls=5):
    """Steps of calls that each add about 1,500 tokens, and are too short for digests."""
    return [
        [
            think("Look on."),
            *(bash(f"seq -f 'part {next(_parts)} has a line, %g' 170") for _ in range(calls)),
        ]
        for _ in range(steps)
    ]


def lookups():
    """Steps that search for the instruction and the early result, and fetch what they found."""

    def fetch(request):
        found = "\n".join(results(request)[-2:])
        numbers = re.findall(r"^\[1\] #(\d+) ", found, re.M)
        ref = re.search(r"lease\.sh \(ref (\w+)", found)
        return [
            call("context_release", ids=[*map(int, numbers)]),
            call("ctx_read", ref=ref and ref[1]),
        ]

    return call("ctx_search", query="ZANZIBAR cluster"), call("ctx_search", query="QUOKKA-7"), fetch


def assert_found(request, *, instruction_left=True):
    """Check the last request of `lookups`. Returns the reply of context_release."""
    instruction, result, *fetched = results(request)[-4:]
    released, page = sorted(fetched, key=lambda text: "Fenced text" not in text)
    assert re.match(r"(?i)\[1\] #\d+ bash: sh lease\.sh \(ref", result), result
    assert EARLY_RESULT.strip() in released
    assert (TOKEN in result + page, "never write it to a file" in page) == (False, True)
    if instruction_left:
        assert instruction.startswith("[1] #1 user (ref"), instruction
        assert INSTRUCTION in released
    else:
        assert instruction.startswith("Nothing stored"), instruction
    return released


def shrinkings(requests):
    """The requests that are much smaller than the one before."""
    pairs = itertools.pairwise(requests)
    return [after for before, after in pairs if len(str(after)) < 0.8 * len(str(before))]
