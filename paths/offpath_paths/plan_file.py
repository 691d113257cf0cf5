"""Stores and loads `plan.json`."""

import json
import logging
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from offpath import provenance, store
from offpath.errors import InputError
from offpath.text import printable
from offpath_paths.atomic_file import replace_file
from offpath_paths.plan_format import FORMAT, Plan

MAX_BYTES = 64 * 2**20

_log = logging.getLogger(__name__)


def load_plan(file: str | PathLike[str]) -> Plan:
    """Logs a warning if no SmartNIC stands behind it. Raises `InputError`, naming the field."""
    try:
        with Path(file).open("rb") as stream:
            text = stream.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"{file}: larger than 64 MiB, the limit for a plan")
        content = json.loads(text)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is cut off, or is not JSON: {error}") from None
    found = content.get("format") if isinstance(content, dict) else None
    if found != FORMAT:
        newer = isinstance(found, int) and found > FORMAT
        problem = f"it is {found}, and this offpath reads {FORMAT}. Upgrade it." if newer else ""
        raise InputError(f"{file}: format: {problem or 'missing or wrong, so it is not a plan'}")
    try:
        plan = Plan.model_validate_json(json.dumps(content), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
        problem = first["msg"].removeprefix("Value error, ")
        raise InputError(f"{file}: {place[1:]}: {problem}") from None
    plan.notice = plan.notice or provenance.notice([(plan.source, plan.device)])
    if not plan.smartnic:
        _log.warning("%s", printable(f"{file}: {plan.notice}"))
    return plan


def _is_replaceable(file: Path) -> bool:
    if file.name in (store.RUN_FILE, store.POINTS_FILE):
        return False
    if not file.is_file():
        return not file.exists()
    if file.stat().st_size == 0:
        return True
    try:
        content = json.loads(file.read_bytes())
    except (ValueError, RecursionError):
        return False
    return isinstance(content, dict) and {"format", "predicted", "requests"} <= content.keys()


def write_plan(plan: Plan, file: Path) -> None:
    """Atomically, so that an application may load the file at any time.

    Raises `InputError` if `file` cannot be written or is something other than a plan.
    """
    try:
        target = file.resolve()
        if not _is_replaceable(target):
            raise InputError(f"{file} is not a plan, so it is left alone. Choose another --out.")
        target.parent.mkdir(parents=True, exist_ok=True)
        replace_file(target, plan.model_dump_json(indent=2).encode() + b"\n", durable=True)
    except OSError as error:
        raise InputError(f"cannot write the plan to {file}: {error.strerror}") from None
