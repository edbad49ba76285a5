import logging
from urllib.parse import urlsplit

import pytest

from tests.outputs.rig import TOKEN, Rig, fetch, open_raw

PRIVATE = ["/", "/api/state", "/api/status", "/api/events", "/api/live", "/healthz", "/metrics"]
FORM = {"Content_Type": "application/x-www-form-urlencoded"}


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("localhost:1", 200),
        ("[::1]:1", 200),
        ("rebound.example", 403),
        ("127.0.0.1.rebound.example", 403),
        ("localhost.rebound.example", 403),
        ("[", 403),
    ],
)
def test_only_loopback_names_reach_a_page_with_no_token(host, expected):
    with Rig() as rig:
        assert fetch(rig.url, "/api/state", Host=host).status == expected


@pytest.mark.parametrize("origin", ["http://other.example", "null", "http://127.0.0.1:1", "//["])
def test_another_web_site_can_neither_listen_nor_calibrate(origin):
    with Rig() as rig:
        assert fetch(rig.url, "/api/live", Origin=origin).status == 403
        assert fetch(rig.url, "/api/calibrate", "POST", Origin=origin).status == 403
        assert fetch(rig.url, "/api/calibrate").status == 405  # an image's GET has no Origin
        assert rig.requests == []
        assert fetch(rig.url, "/api/calibrate", "POST", Origin=rig.url).status == 202


def test_everything_needs_the_token(token_file):
    with Rig(web={"token_file": token_file}) as rig:
        for path in PRIVATE:
            for wrong in ("", f"Bearer {TOKEN}x", "Bearer é", f"Basic {TOKEN}"):
                response = fetch(rig.url, path, Authorization=wrong)
                assert response.status == 401
                assert "unknown" not in response.text
        assert fetch(rig.url, "/api/calibrate", "POST").status == 401
        assert fetch(rig.url, "/api/state", Authorization=f"Bearer {TOKEN}").status == 200


def test_with_a_token_addresses_and_listed_names_are_known(token_file):
    with Rig(web={"token_file": token_file, "names": ["Room.example"]}) as rig:

        def ask(**headers):
            return fetch(rig.url, "/healthz", Authorization=f"Bearer {TOKEN}", **headers).status

        assert ask(Host="192.0.2.7:7431") == ask(Host="room.example") == 200
        assert ask(Origin="https://room.example") == 200  # through a proxy that rewrites Host
        assert ask(Host="other.example") == ask(Origin="https://other.example") == 403


def test_signing_in_gives_a_cookie_that_is_not_the_token(token_file):
    with Rig(web={"token_file": token_file}) as rig:
        refusal = fetch(rig.url, "/login", "POST", "token=wrong", **FORM)
        assert (refusal.status, refusal.getheader("Set-Cookie")) == (401, None)
        cookie = fetch(rig.url, "/login", "POST", f"token={TOKEN}", **FORM).getheader("Set-Cookie")
        assert "HttpOnly" in cookie
        assert TOKEN not in cookie
        assert fetch(rig.url, "/api/state", Cookie=cookie.split(";")[0]).status == 200


@pytest.mark.parametrize(
    "kind", ["multipart/form-data", "multipart/form-data; boundary=x", "text/plain; charset=nope"]
)
def test_a_malformed_sign_in_is_refused_quietly(token_file, caplog, kind):
    with Rig(web={"token_file": token_file}) as rig:
        assert fetch(rig.url, "/login", "POST", b"token=\xff", Content_Type=kind).status == 401
    assert caplog.text == ""


def test_no_request_puts_the_token_in_the_log(token_file, caplog):
    caplog.set_level(logging.DEBUG)
    with Rig(web={"token_file": token_file}) as rig:
        fetch(rig.url, f"/?token={TOKEN}")
        with open_raw(rig.url, "/", f"Authorization : Bearer {TOKEN}\r\n") as malformed:
            assert b" 400 " in malformed.recv(20)
        assert urlsplit(rig.url).query == ""
    assert TOKEN not in caplog.text


def test_the_page_may_load_nothing_from_elsewhere_and_serves_no_other_file():
    with Rig() as rig:
        assert "default-src 'self'" in fetch(rig.url, "/").getheader("Content-Security-Policy")
        assert fetch(rig.url, "/page/../hub.py").status == 404
