"""usage: python -m offpath_bench.lab COMMAND...

Boots the lab, runs COMMAND on this machine with OFFPATH_LAB set, and stops the lab.
offpath commands then use these guests instead of booting their own. To log in to one:

    python -m offpath_bench.lab sh -c 'ssh -F "$OFFPATH_LAB/ssh_config" server'
"""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

from offpath.errors import InputError, OffpathError
from offpath_bench import terminal
from offpath_bench.lab import boot, programs

_CLEAN_UP_SECONDS = 10


def _run_beside_lab(command: list[str]) -> int:
    if not shutil.which(command[0]):
        raise InputError(f"{command[0]}: command not found")
    with boot() as lab:
        process = subprocess.Popen(
            [*programs.tied_to_caller("TERM"), "--", *command], env=os.environ | lab.environment
        )
        try:
            status = process.wait()
        except KeyboardInterrupt:
            # Ctrl-C reached the command too, and it may need the guests to clean up.
            with suppress(subprocess.TimeoutExpired):
                process.wait(_CLEAN_UP_SECONDS)
            raise
    return status if status >= 0 else 128 - status


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(__doc__, end="", file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    try:
        return _run_beside_lab(arguments)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (OffpathError, OSError) as error:
        terminal.tell(f"offpath: {error}")
        return 2 if isinstance(error, InputError) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
