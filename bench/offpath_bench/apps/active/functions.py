"""Functions as object files: the applications' own, and the compiling of a user's."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from offpath.errors import InputError, OffpathError
from offpath.text import printable
from offpath_bench import terminal
from offpath_bench.agent_location import app_program, bundled_agent, how_to_install

#: clang 14 never finishes some built-in functions, and takes all memory meanwhile.
_BOUNDED = ("prlimit", f"--data={256 * 2**20}", "--cpu=60", "--core=0", "--")


def _installed(path: str) -> Path:
    agent = bundled_agent()
    if not agent or not (found := agent.resolve().parent.parent / path).exists():
        raise OffpathError(f"active messages are not installed here. {how_to_install('active')}.")
    return found


def built_in(names: Sequence[str]) -> dict[str, list[int]]:
    """As the program takes them."""
    return {n: list(_installed(f"share/offpath/functions/{n}.o").read_bytes()) for n in names}


def _complaints_of(*command: str | Path) -> tuple[bool, str]:
    done = subprocess.run([*_BOUNDED, *command], capture_output=True, text=True, errors="replace")
    return done.returncode == 0, printable(done.stderr.rstrip())


def compile_function(source: Path, out: Path, flags: Sequence[str]) -> None:
    """Writes `out` if the function is safe, and else raises `InputError` with the reason."""
    headers, verifier = (
        _installed("share/offpath/functions"),
        _installed(f"bin/{app_program('active')}"),
    )
    if not source.is_file():
        raise InputError(f"{source}: there is no such file")
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: there is no such folder")
    if out.resolve() == source.resolve():
        raise InputError(f"{source} would be overwritten. Give the C source, or another --out.")
    if not (clang := shutil.which("clang")):
        raise OffpathError('clang is not installed. "make active" installs it.')
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "function.o")
        # So that no name passes for an option.
        named = f"./{source}" if str(source).startswith(("-", "@")) else source
        usual = (f"@{headers}/offpath/function.flags", f"-I{headers}")
        is_built, said = _complaints_of(clang, *usual, *flags, "-c", named, "-o", built)
        if not is_built:
            # Its back end crashes on what eBPF lacks, and then dumps its own state.
            said, *crash = re.split("fatal error: error in backend|PLEASE submit a bug", said)
            hint = "\nOnly the state outlasts a memory operation." * ("uninitialized" in said)
            hint += "\nA function has no C library." * ("/usr/include/" in said)
            hint += "eBPF has no signed division and no counting of bits." * bool(crash)
            raise InputError(f"{source} does not compile:\n{said}{hint}")
        if said:
            terminal.tell(said)
        is_safe, said = _complaints_of(verifier, "verify", built)
        if not is_safe:
            raise InputError(f"{source} is rejected:\n{said}")
        shutil.copyfile(built, out)
