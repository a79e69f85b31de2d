"""`python -m metaqa`: the same as the `metaqa` command."""

import sys
from importlib import import_module

from metaqa.plugins import without_working_folder

if __name__ == "__main__":
    with without_working_folder():
        commands = import_module("runners.cli")
    sys.exit(commands.main())
