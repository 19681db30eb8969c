"""HTTP to a coordinator, with failures turned into errors that name their cause."""

import os
import ssl
from collections.abc import Hashable
from functools import cache
from typing import Any, TypeVar, cast

import httpx
from pydantic import TypeAdapter, ValidationError

from covey_core.base.documents import Document
from covey_core.base.errors import ConfigError, CoordinatorError, Unreachable, explain_invalid
from covey_core.base.limits import MAX_JSON_BYTES
from covey_core.base.network import is_loopback
from covey_core.base.parsing import check_json, parse_json
from covey_core.study.results import result_from_json
from covey_core.tasks.result import ResultFile
from covey_core.wire.messages import MAX_WAIT

MAX_REPLY_BYTES = MAX_JSON_BYTES
_MAX_PROBLEM_BYTES = 1 << 20  # A problem document is a sentence or two.

_adapter = cache(TypeAdapter)

Reply = TypeVar("Reply")


class Transport:
    def __init__(self, url: str, token: str, ca_bundle: str | os.PathLike[str] | None = None) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ConfigError(f"{url!r} is not a coordinator's URL: {error}") from None
        local = is_loopback(address.host)
        if not address.host or address.scheme not in (("https", "http") if local else ("https",)):
            raise ConfigError(f"{url!r} must start with https://; plain http:// is only for this machine")
        if not (token := token.strip()).replace("_", "").isalnum() or not token.isascii():
            raise ConfigError("the token or invitation is empty, or has stray characters in it")
        self.url = url
        self._client = httpx.Client(
            base_url=f"{url.rstrip('/')}/v1",
            headers={"Authorization": f"Bearer {token}", "Accept-Encoding": "identity"},
            timeout=httpx.Timeout(MAX_WAIT + 30, connect=10),
            verify=ssl.create_default_context(cafile=ca_bundle)
            if address.scheme == "https"
            else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=not local,  # A proxy would carry plain HTTP off this machine.
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, kind: type[Reply], headers: dict[str, str] | None = None, **parameters: Any) -> Reply:
        return self.parse(self._request("GET", path, params=parameters, headers=headers), kind)

    def get_result(self, study_id: str) -> ResultFile:
        """A finished study's result, as its task's class."""
        content = self._request("GET", f"/models/{study_id}")
        return result_from_json(content, f"the reply of {self.url}", CoordinatorError)

    def post(self, path: str, body: Document | bytes = b"", headers: dict[str, str] | None = None) -> bytes:
        kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        content = body if isinstance(body, bytes) else body.model_dump_json()
        return self._request("POST", path, content=content, headers={"Content-Type": kind, **(headers or {})})

    def parse(self, content: bytes, kind: type[Reply]) -> Reply:
        check_json(content, f"the reply of {self.url}", CoordinatorError)
        try:
            return cast("Reply", _adapter(cast("Hashable", kind)).validate_json(content))
        except ValidationError as error:
            problem = explain_invalid(error.errors())
            raise CoordinatorError(f"{self.url} did not reply as a Covey coordinator does: {problem}") from None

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
            detail = "".join(filter(str.isprintable, str(problem["detail"])[:2000]))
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
