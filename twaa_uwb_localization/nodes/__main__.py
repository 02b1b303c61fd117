"""`python -m twaa_uwb_localization.nodes NAME --ros-args ...` starts a node, as its executable does."""

import sys

from twaa_uwb_localization.nodes import NODES, start

if len(sys.argv) < 2 or sys.argv[1] not in NODES:
    sys.exit(f"name a node: {', '.join(NODES)}")
start(sys.argv.pop(1))
