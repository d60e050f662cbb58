"""Which addresses a webhook may reach. Otherwise it would be a door into the private network."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

type Network = IPv4Network | IPv6Network

_CARRY_AN_IPV4_ADDRESS = (IPv6Network("64:ff9b::/96"), IPv6Network("::/96"))


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(address, IPv4Address) or address.is_loopback:
        return address
    if any(address in network for network in _CARRY_AN_IPV4_ADDRESS):
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def may_reach(text: str, allowed: Sequence[Network]) -> bool:
    address = _unwrapped(ip_address(text))
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    is_public = address.is_global and not (address.is_multicast or is_site_local)
    return is_public or any(address in network for network in allowed)


def refusal(address: str) -> str:
    return (
        f"{address} is not a public address. The deployment can allow it with "
        "WORKYARD_WEBHOOK_ALLOWED_NETWORKS."
    )
