"""Tell a caller of release 0.1.0 from a later one. It refuses any reply with a key that it does not know."""

from typing import Annotated

from fastapi import Depends, Header

from covey_core.wire.messages import VERSION_HEADER
from covey_core.wire.reports import Version

CallersVersion = Annotated[Version | None, Header(alias=VERSION_HEADER, description="The caller's release.")]


async def _states_no_version(version: CallersVersion = None) -> bool:
    return version is None


IsOldCaller = Annotated[bool, Depends(_states_no_version)]
