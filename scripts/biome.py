"""Run the pinned Biome, which lints the console. It is installed on first use."""

import os
import sys

from app.core.failures import Fault
from app.programs import install

PACKAGE = "biome==2.4.10"

if __name__ == "__main__":
    try:
        biome = str(install(PACKAGE) / "bin" / "biome")
    except Fault as fault:
        sys.exit(str(fault))
    os.execv(biome, [biome, *sys.argv[1:]])
