"""The few calls of etcd's v3 JSON gateway that a pool needs, under one prefix."""

import base64
import http.client
import json
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from offpath.errors import OffpathError

_TIMEOUT_S = 5


class EtcdError(OffpathError):
    pass


class Entry(NamedTuple):
    value: bytes
    created: int
    modified: int


class Snapshot(NamedTuple):
    revision: int
    #: By key, without the prefix.
    entries: dict[str, Entry]


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: Path, timeout_s: float) -> None:
        super().__init__("localhost", timeout=timeout_s)
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        # A socket's path has at most 107 bytes, and its folder's may be longer.
        folder = os.open(self._path.parent, os.O_PATH)
        try:
            self.sock.connect(f"/proc/self/fd/{folder}/{self._path.name}")
        finally:
            os.close(folder)


class Etcd:
    """Any thread may call it. Every call may raise `EtcdError`."""

    def __init__(self, where: str, prefix: str) -> None:
        """`where` is a URL, or the path of a socket."""
        self._where, self._prefix = where, prefix

    @contextmanager
    def _posted(self, call: str, body: object, timeout_s: float) -> Iterator[Any]:
        url = urlsplit(self._where)
        kinds = {"http": http.client.HTTPConnection, "https": http.client.HTTPSConnection}
        try:
            with closing(
                kinds[url.scheme](url.netloc, timeout=timeout_s)
                if url.scheme in kinds
                else _UnixConnection(Path(self._where), timeout_s)
            ) as connection:
                connection.request("POST", f"/v3/{call}", json.dumps(body))
                answer = connection.getresponse()
                if answer.status != http.HTTPStatus.OK:
                    said = answer.read(200).decode(errors="replace")
                    raise EtcdError(f"etcd at {self._where} refuses: {said}")
                yield answer
        except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
            raise EtcdError(f"etcd does not answer at {self._where}: {error}") from None

    def _call(self, call: str, **body: object) -> Any:
        with self._posted(call, body, _TIMEOUT_S) as answer:
            return json.load(answer)

    def _range(self, key: str) -> dict[str, str]:
        """One that is empty or ends in a slash stands for all below it."""
        whole = self._prefix + key
        end = {"range_end": _encoded(f"{whole[:-1]}0")} if whole.endswith("/") else {}
        return {"key": _encoded(whole), **end}

    def read(self, key: str) -> Snapshot:
        said = self._call("kv/range", **self._range(key))
        entries = {
            base64.b64decode(each["key"]).decode().removeprefix(self._prefix): Entry(
                base64.b64decode(each.get("value", "")),
                int(each["create_revision"]),
                int(each["mod_revision"]),
            )
            for each in said.get("kvs", ())
        }
        return Snapshot(int(said["header"]["revision"]), entries)

    def get(self, key: str) -> Entry | None:
        return self.read(key).entries.get(key)

    def write(
        self,
        values: Mapping[str, str | None],
        if_created: Mapping[str, int] | None = None,
        lease: str = "0",
        if_modified: Mapping[str, int] | None = None,
    ) -> int | None:
        """All at once; None deletes. Returns the revision, or None unless each key of `if_created`
        or `if_modified` was so in that revision, where 0 means that it is absent."""
        changes = [
            {"request_delete_range": self._range(key)}
            if value is None
            else {"request_put": {**self._range(key), "value": _encoded(value), "lease": lease}}
            for key, value in values.items()
        ]
        conditions = [
            {**self._range(key), "target": "CREATE", "create_revision": revision}
            for key, revision in (if_created or {}).items()
        ] + [
            {**self._range(key), "target": "MOD", "mod_revision": revision}
            for key, revision in (if_modified or {}).items()
        ]
        said = self._call("kv/txn", compare=conditions, success=changes)
        return int(said["header"]["revision"]) if said.get("succeeded") else None

    def grant(self, seconds: int) -> str:
        return str(self._call("lease/grant", TTL=seconds)["ID"])

    def renew(self, lease: str) -> bool:
        """False if it has expired."""
        return int(self._call("lease/keepalive", ID=lease).get("result", {}).get("TTL", 0)) > 0

    def await_change(self, key: str, after: int, timeout_s: float) -> None:
        """Returns once there is one since that revision, or the time is up."""
        request = {"create_request": {**self._range(key), "start_revision": after + 1}}
        with self._posted("watch", request, timeout_s) as answer:
            try:
                next(line for line in answer if b'"events"' in line or b'"canceled"' in line)
            except (TimeoutError, StopIteration):
                return
