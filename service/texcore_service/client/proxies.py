"""Which proxy, if any, the environment names for an address. httpx reads neither ranges nor IPv6 in NO_PROXY."""

import ipaddress
import urllib.request

import httpx

LOOPBACK_HOSTS = ("127.0.0.1", "::1", "localhost")
"""A proxy cannot reach these."""


def proxy_for(address: httpx.URL) -> str | None:
    proxies = urllib.request.getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    exempt = proxies.get("no", "").replace(",", " ").split()
    if not proxy or address.host in LOOPBACK_HOSTS or any(_covers(entry, address) for entry in exempt):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, address: httpx.URL) -> bool:
    """An entry is `*`, a domain, an IP address or a CIDR range, and may have a scheme and a port."""
    scheme, _, host = entry.lower().rstrip("/").rpartition("://")
    if scheme not in ("", "all", address.scheme):
        return False
    if host.count(":") == 1 or "]:" in host:
        host, _, port = host.rpartition(":")
        if port != str(address.port or {"http": 80, "https": 443}[address.scheme]):
            return False
    try:
        network = ipaddress.ip_network(host.replace("[", "").replace("]", ""), strict=False)
        return ipaddress.ip_address(address.host) in network
    except ValueError:
        return host == "*" or f".{address.host.rstrip('.')}".endswith(f".{host.strip('*.')}")
