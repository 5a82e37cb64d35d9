"""Coverage-guided fuzzing of the handoff and prompt readers. Needs `pip install atheris`.

python -m bench.fuzz "$(mktemp -d)" tests/samples -max_total_time=600 -rss_limit_mb=1024 -timeout=5
"""

import sys
from contextlib import suppress

import atheris

with atheris.instrument_imports(include=["handoff_pickup", "markdown_it"]):
    from handoff_pickup.errors import Problem
    from handoff_pickup.handoff.parse import parse
    from handoff_pickup.handoff.prompt import read_prompt
    from handoff_pickup.handoff.validation import Surroundings, validate


def read(data):
    text = data.decode("utf-8", "ignore")
    with suppress(Problem):
        read_prompt(text)
    handoff = parse(text, in_handoff_folder=len(text) % 2 == 0)
    validate(handoff, Surroundings("latest.md", text[:-1], ("261225-0100-cart-totals.md",)))
    if handoff.metadata.created:
        handoff.metadata.created.timestamp()


if __name__ == "__main__":
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
