"""HTTP to a coordinator, with failures turned into errors that name their cause."""

import ipaddress
import os
import ssl
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from covey_core.documents import Document
from covey_core.errors import ConfigError, CoordinatorError, Unreachable, explain_invalid
from covey_core.messages import MAX_WAIT

Reply = TypeVar("Reply")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Transport:
    def __init__(self, url: str, token: str, ca_bundle: str | os.PathLike[str] | None = None) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ConfigError(f"{url!r} is not a coordinator's URL: {error}") from None
        local = _is_loopback(address.host)
        if not address.host or address.scheme not in (("https", "http") if local else ("https",)):
            raise ConfigError(f"{url!r} must start with https://; plain http:// is only for this machine")
        if not (token := token.strip()).replace("_", "").isalnum() or not token.isascii():
            raise ConfigError("the token or invitation is empty, or has stray characters in it")
        self.url = url
        self._client = httpx.Client(
            base_url=f"{url.rstrip('/')}/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx.Timeout(MAX_WAIT + 30, connect=10),
            verify=ssl.create_default_context(cafile=ca_bundle)
            if address.scheme == "https"
            else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=not local,  # A proxy would carry plain HTTP off this machine.
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, kind: type[Reply], **parameters: Any) -> Reply:
        return self.parse(self._request("GET", path, params=parameters), kind)

    def post(self, path: str, body: Document | bytes = b"") -> bytes:
        if isinstance(body, bytes):
            return self._request("POST", path, content=body, headers={"Content-Type": "application/octet-stream"})
        return self._request("POST", path, content=body.model_dump_json(), headers={"Content-Type": "application/json"})

    def parse(self, content: bytes, kind: type[Reply]) -> Reply:
        try:
            return TypeAdapter(kind).validate_json(content)
        except ValidationError as error:
            problem = explain_invalid(error.errors())
            raise CoordinatorError(f"{self.url} did not reply as a Covey coordinator does: {problem}") from None

    def _request(self, method: str, path: str, **options: Any) -> bytes:
        try:
            response = self._client.request(method, path, **options)
        except httpx.RequestError as error:
            raise Unreachable(f"cannot reach the coordinator at {self.url}: {error or type(error).__name__}") from None
        if response.is_success:
            return response.content
        try:
            detail = "".join(filter(str.isprintable, str(response.json()["detail"])))
        except (ValueError, KeyError, TypeError):
            detail = f"HTTP {response.status_code} {response.reason_phrase}"
        kind = Unreachable if response.is_server_error else CoordinatorError
        raise kind(f"the coordinator at {self.url} says: {detail}", response.status_code)
