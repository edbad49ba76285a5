"""Decides who may use the page and the API.

Any web page that the user opens can send requests to loopback. So `Host` must be a name that a
stranger cannot point at this machine (DNS rebinding), and `Origin` must be our own. Where there is
a token, programs send it as a bearer token, and a browser trades it once for a cookie.
"""

import hashlib
import hmac
import ipaddress
import socket
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from stirwave.site.listen import is_loopback
from stirwave.site.outputs import WebSettings

PAGE_FOLDER = Path(__file__).with_name("page")
COOKIE_AGE_S = 365 * 24 * 3600
_OPEN_PATHS = ("/login", "/page/page.css", "/page/icon.svg")  # what the sign-in form needs


class Guard:
    def __init__(self, settings: WebSettings, token: str | None) -> None:
        self._token = token
        self._names = {name.lower() for name in settings.names}
        machine = socket.gethostname().lower()
        self._own_names = {machine, f"{machine.partition('.')[0]}.local", settings.host.lower()}
        self._cookie = hmac.new((token or "").encode(), b"cookie", hashlib.sha256).hexdigest()
        self._cookie_name = f"stirwave-{settings.port}"  # a host's ports share their cookies

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        if not self._is_our_host(_split(f"//{host}")[0]):
            raise web.HTTPForbidden(text="unknown Host; add the name to [outputs.web] names")
        if "Origin" in request.headers:
            name, address = _split(request.headers["Origin"])
            if address != host.lower() and name not in self._names:
                raise web.HTTPForbidden(text="requests from other web sites are refused")
        if request.path in _OPEN_PATHS or self._is_signed_in(request):
            return await handler(request)
        if request.path == "/":
            return _sign_in_form("")
        raise web.HTTPUnauthorized(
            text="the token is missing or wrong", headers={"WWW-Authenticate": "Bearer"}
        )

    async def sign_in(self, request: web.Request) -> web.Response:
        # Not request.post(), which would also parse uploads from anybody.
        form = parse_qs((await request.read()).decode(errors="replace"))
        if self._token and not _equal(form.get("token", [""])[0].strip(), self._token):
            return _sign_in_form("That is not this site's token.")
        response = web.Response(status=303, headers={"Location": "."})
        response.set_cookie(
            self._cookie_name, self._cookie, max_age=COOKIE_AGE_S, httponly=True, samesite="Lax"
        )
        return response

    def _is_our_host(self, name: str) -> bool:
        if self._token is None:
            return is_loopback(name)
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return is_loopback(name) or name in self._names or name in self._own_names
        return True

    def _is_signed_in(self, request: web.Request) -> bool:
        if self._token is None:
            return True
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return _equal(bearer.strip(), self._token)
        return _equal(request.cookies.get(self._cookie_name, ""), self._cookie)


def _split(url: str) -> tuple[str, str | None]:
    """The host name, and the host with its port."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", None
    return parts.hostname or "", parts.netloc.lower()


def _equal(given: str, secret: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, secret)


def _sign_in_form(problem: str) -> web.Response:
    page = (PAGE_FOLDER / "sign-in.html").read_text("utf-8").replace("<!-- problem -->", problem)
    headers = {"WWW-Authenticate": "Bearer"}
    return web.Response(status=401, text=page, content_type="text/html", headers=headers)
