"""Which addresses may go without TLS."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether this name or address is the machine itself. No name is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
