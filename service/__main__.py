"""Keep the hooks running that an earlier `pickup setup` wrote for a checkout that was not installed.

They run `env PYTHONPATH=<checkout> python -P -m service hook`. This file is not in the wheel, so it cannot
collide with a project's own `service` package.
"""

import os
import sys

if sys.argv[1:2] != ["hook"]:
    sys.exit("`python -m service` only runs the hook. Install Pickup, and run `pickup`.")

sys.path.insert(0, os.path.dirname(__file__))

from handoff_pickup.cli.main import main

main()
