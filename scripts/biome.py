"""Run the pinned Biome, which lints the JavaScript. It is installed on first use."""

import os
import sys

from app import npm
from app.core.failures import Fault

PACKAGE = ("@biomejs/biome", "2.6.13")

if __name__ == "__main__":
    try:
        node, biome = npm.node(), npm.install(*PACKAGE) / "bin" / "biome"
    except Fault as fault:
        sys.exit(str(fault))
    os.execv(node, [str(node), str(biome), *sys.argv[1:]])
