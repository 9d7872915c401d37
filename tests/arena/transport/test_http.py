"""The socket, the guard and the server, over a real loopback port."""

import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from starlette.requests import Request
from starlette.responses import Response

from arena.errors import ArenaError, InputError
from arena.transport.http import Guard, Listener, announce, read_token, serve

BEARER = {"Authorization": "Bearer sesame"}


async def echo(scope, receive, send):
    if scope["type"] == "http":
        await Response(await Request(scope, receive).body())(scope, receive, send)


@pytest.fixture(scope="module")
def post():
    with Listener() as listener, ExitStack() as stack:
        stop = threading.Event()
        app = Guard(echo, listener, "sesame", public=["/card"], hosts=["proxy.test"], body_bytes=100)
        server = threading.Thread(target=serve, args=(app, listener, stop), daemon=True)
        server.start()
        stack.callback(server.join)
        stack.callback(stop.set)

        def post(headers, body=b"hello", path="/"):
            with closing(HTTPConnection(listener.host, listener.port)) as connection:
                connection.request("POST", path, body, headers)
                response = connection.getresponse()
                return response.read() if response.status == 200 else response.status

        yield post


def test_only_the_token_opens_a_path_that_is_not_public(post):
    assert post(BEARER) == post({"Authorization": "bearer sesame"}) == post({}, path="/card") == b"hello"
    for offered in ("", "Bearer", "Bearer sesam", "Bearer sesame2", "Basic sesame", "Bearer s\xe9same"):
        assert post({"Authorization": offered}) == 401
    assert post({}) == post({}, path="/card/more") == 401


def test_a_body_is_bounded_whether_or_not_it_states_its_length(post):
    assert post(BEARER, b"x" * 100) == post(BEARER, iter([b"x" * 50] * 2)) == b"x" * 100
    assert post(BEARER, b"x" * 101) == post(BEARER, iter([b"x" * 101])) == 413


def test_on_loopback_host_and_origin_must_name_this_machine(post):
    for host in ("localhost:1", "LOCALHOST", "[::1]:80", "proxy.test"):
        assert post(BEARER | {"Host": host, "Origin": f"http://{host}"}) == b"hello"
    for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test:80", "[", ""):
        assert post(BEARER | {"Host": host}) == post(BEARER | {"Origin": f"http://{host}"}) == 403
    assert post(BEARER | {"Origin": "null"}) == 403


def test_port_0_is_announced_as_the_real_one_and_is_then_taken(capsys):
    with Listener() as listener:
        announce(listener, None, "/mcp")
        assert capsys.readouterr() == ("", f"listening on http://127.0.0.1:{listener.port}/mcp\n")
        with pytest.raises(ArenaError, match="address already in use; choose another --port"):
            Listener(port=listener.port)


@pytest.mark.parametrize(("host", "port"), [("a..b", 0), ("", 0), ("127.0.0.1", 65536), ("127.0.0.1", -1)])
def test_a_bad_host_or_port_is_an_input_error(host, port):
    with pytest.raises(InputError, match=r"--host|--port"):
        Listener(host, port)


@pytest.mark.parametrize("token", ["", "two words", "s\xe9same"])
def test_a_token_that_no_client_could_send_is_refused_and_not_ignored(monkeypatch, token):
    monkeypatch.setenv("ARENA_TOKEN", token)
    with pytest.raises(InputError, match="ARENA_TOKEN"):
        read_token()
