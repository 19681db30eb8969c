"""HTTP to a coordinator, with failures turned into errors that name their cause."""

import os
import ssl
from collections.abc import Hashable
from functools import cache
from typing import Any, TypeVar, cast

import httpx
from pydantic import TypeAdapter, ValidationError

from covey_core.base.documents import Document
from covey_core.base.errors import ConfigError, CoordinatorError, NotUnderstood, Unreachable, explain_invalid
from covey_core.base.limits import MAX_JSON_BYTES
from covey_core.base.network import is_loopback
from covey_core.base.parsing import check_json, parse_json
from covey_core.base.version import VERSION
from covey_core.tasks.result import ResultFile
from covey_core.wire.messages import MAX_WAIT, VERSION_HEADER
from covey_core.wire.results import read_served_result

MAX_REPLY_BYTES = MAX_JSON_BYTES
_MAX_PROBLEM_BYTES = 1 << 20  # A problem document is a sentence or two.
_MAX_PROBLEM_LETTERS = 2_000

_adapter = cache(TypeAdapter)

Reply = TypeVar("Reply")


def _checked_address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL as error:
        raise ConfigError(f"{url!r} is not a coordinator's URL: {error}") from None
    schemes = ("https", "http") if is_loopback(address.host) else ("https",)
    if not address.host or address.scheme not in schemes:
        raise ConfigError(f"{url!r} must start with https://; plain http:// is only for this machine")
    return address


class Transport:
    """One caller's connection to a coordinator. Paths are under `/v1`, and every failure is a CoordinatorError."""

    def __init__(self, url: str, token: str, ca_bundle: str | os.PathLike[str] | None = None) -> None:
        address = _checked_address(url)
        token = token.strip()
        if not token.replace("_", "").isalnum() or not token.isascii():
            raise ConfigError("the token or invitation is empty, or has stray characters in it")
        if address.scheme == "https":
            trusted = ssl.create_default_context(cafile=ca_bundle)
        else:  # Loading the system's certificates takes time, and none is needed.
            trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.url = url
        self._client = httpx.Client(
            base_url=f"{url.rstrip('/')}/v1",
            headers={"Authorization": f"Bearer {token}", "Accept-Encoding": "identity", VERSION_HEADER: VERSION},
            timeout=httpx.Timeout(MAX_WAIT + 30, connect=10),
            verify=trusted,
            trust_env=not is_loopback(address.host),  # A proxy would carry plain HTTP off this machine.
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, kind: type[Reply], headers: dict[str, str] | None = None, **parameters: Any) -> Reply:
        """The reply to a GET with these query parameters, as a `kind`."""
        return self.parse(self._request("GET", path, params=parameters, headers=headers), kind)

    def get_result(self, study_id: str) -> ResultFile:
        """A finished study's result, as its task's class."""
        content = self._request("GET", f"/models/{study_id}")
        return read_served_result(content, f"the reply of {self.url}")

    def post(
        self, path: str, body: Document | bytes = b"", headers: dict[str, str] | None = None, **parameters: Any
    ) -> bytes:
        """Send a document as JSON, or bytes as they are. Returns the reply's body."""
        kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        content = body if isinstance(body, bytes) else body.model_dump_json()
        headers = {"Content-Type": kind, **(headers or {})}
        return self._request("POST", path, content=content, params=parameters, headers=headers)

    def parse(self, content: bytes, kind: type[Reply]) -> Reply:
        """A reply's body as a `kind`. Raises NotUnderstood if it is whole JSON of another shape."""
        check_json(content, f"the reply of {self.url}", CoordinatorError)
        try:
            return cast("Reply", _adapter(cast("Hashable", kind)).validate_json(content))
        except ValidationError as error:
            problems = error.errors()
        explained = explain_invalid(problems)
        if problems[0]["type"] == "json_invalid":  # Such as a proxy's own page, which may pass.
            raise CoordinatorError(f"{self.url} did not reply as a Covey coordinator does: {explained}")
        raise NotUnderstood(f"Covey {VERSION} cannot read what {self.url} sent ({explained}); upgrade")

    def _request(self, method: str, path: str, **options: Any) -> bytes:
        try:
            with self._client.stream(method, path, **options) as response:
                content = self._read(response)
        except httpx.RequestError as error:
            raise Unreachable(f"cannot reach the coordinator at {self.url}: {error or type(error).__name__}") from None
        if response.is_success:
            return content
        try:
            problem = parse_json(content[:_MAX_PROBLEM_BYTES], "the reply", CoordinatorError)
            detail = "".join(filter(str.isprintable, str(problem["detail"])[:_MAX_PROBLEM_LETTERS]))
        except (CoordinatorError, KeyError, TypeError):
            detail = f"HTTP {response.status_code} {response.reason_phrase}"
        kind = Unreachable if response.is_server_error or response.status_code == 429 else CoordinatorError
        raise kind(f"the coordinator at {self.url} says: {detail}", response.status_code)

    def _read(self, response: httpx.Response) -> bytes:
        """Raw bytes, since a compressed reply could be small and unpack to anything."""
        content = bytearray()
        for part in response.iter_raw():
            content += part
            if len(content) > MAX_REPLY_BYTES:
                raise CoordinatorError(f"{self.url} sent a reply of more than {MAX_REPLY_BYTES >> 20} MB")
        return bytes(content)
