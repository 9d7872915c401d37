import asyncio
import gzip
import time
from email.utils import formatdate
from functools import partial
from itertools import repeat

import pytest
from model_stub import ModelStub, Raw

from arena.agents import http_client as service
from arena.agents.http_client import (
    RETRIES,
    Busy,
    Oversized,
    Transient,
    cause_of,
    check_url,
    http_client,
    persist,
    retry_after,
    wait_for,
)
from arena.errors import InputError, Unreachable

BACKOFF = service._BACKOFF


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(service, "_BACKOFF", lambda state: 0)


def failing(*failures):
    """An attempt that raises each of these in turn and then succeeds, and the list of those still to come."""
    waiting = list(failures)

    async def attempt():
        if waiting:
            raise waiting.pop(0)
        return "answer"

    return attempt, waiting


def test_the_wait_that_a_server_asks_for_is_kept_and_reported():
    attempt, _ = failing(Transient("busy", 0.2), Transient("down"))
    result, waited = wait_for(persist(attempt, 60, 2))
    assert result == "answer"
    assert waited >= 0.2


@pytest.mark.parametrize(
    ("failure", "retries", "tries"),
    [
        (Transient("down"), 0, 1),
        (Transient("down"), 3, 4),
        (Transient("down", float("inf")), 3, 1),
        (Busy("down"), 0, 1),
        (Busy("down"), 2, 7),
    ],
)
def test_tries_are_bounded(failure, retries, tries):
    attempt, waiting = failing(*[failure] * 10)
    with pytest.raises(Unreachable, match=rf"down \({tries} tr"):
        wait_for(persist(attempt, 60, retries))
    assert len(waiting) == 10 - tries


@pytest.mark.parametrize(
    ("failure", "least", "most"),
    [(Transient("down"), 15, 20), (Busy("down"), 300, 310), (Busy("down", 200), 600, 600)],
)
def test_a_busy_service_is_waited_for_for_minutes(failure, least, most, monkeypatch):
    slept = []

    async def sleep(seconds):
        slept.append(seconds)

    monkeypatch.setattr(service, "_BACKOFF", BACKOFF)
    monkeypatch.setattr(service, "AsyncRetrying", partial(service.AsyncRetrying, sleep=sleep))
    with pytest.raises(Unreachable):
        wait_for(persist(failing(*[failure] * 100)[0], 60, RETRIES))
    assert least <= sum(slept) <= most


def test_silence_gets_one_more_try():
    with pytest.raises(Unreachable, match=r"no reply within 0.01 s \(2 tries\)"):
        wait_for(persist(lambda: asyncio.sleep(60), 0.01, 5))


def test_other_errors_are_not_retried():
    attempt, _ = failing(Oversized("large"))
    with pytest.raises(Oversized):
        wait_for(persist(attempt, 60, 5))


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("0.5", 0.5), ("-1", 0), ("nan", 0), ("", None), ("soon", None), (formatdate(0), 0)],
)
def test_retry_after_is_read(header, seconds):
    assert retry_after({"retry-after": header}) == seconds


def test_a_date_without_a_zone_is_not_local_time(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EAST-9")
        time.tzset()
        seconds = retry_after({"retry-after": formatdate(time.time() + 7200)})
    time.tzset()
    assert 3600 < seconds <= 7200


def fetch(answer):
    async def post(url):
        async with http_client() as client:
            return await client.post(url, json={"messages": ["hello"]})

    with ModelStub(lambda request: answer) as stub:
        return wait_for(post(stub.url))


@pytest.mark.parametrize(
    "answer",
    [Raw(200, repeat(b"x" * 2**20)), Raw(200, gzip.compress(b"x" * 2**24), {"Content-Encoding": "gzip"})],
    ids=["endless", "compressed"],
)
def test_a_reply_is_bounded(answer):
    with pytest.raises(Oversized):
        fetch(answer)


def test_a_long_stream_of_single_tokens_is_no_oversized_reply_but_an_endless_one_is():
    events, stream = b"data: %b\n\n" % (b"x" * 292) * 1000, {"Content-Type": "text/event-stream"}
    assert len(fetch(Raw(200, repeat(events, 60), stream)).content) == 60_000 * 300
    with pytest.raises(Oversized):
        fetch(Raw(200, repeat(events), stream))


def test_an_endless_error_page_is_cut_and_keeps_its_status():
    response = fetch(Raw(503, repeat(b"x" * 2**20)))
    assert response.status_code == 503
    assert 0 < len(response.content) <= 2**23


def test_a_cause_is_found_and_a_ring_of_causes_ends():
    outer, inner = ValueError(), KeyError()
    outer.__cause__, inner.__cause__ = inner, outer
    assert cause_of(outer, KeyError) is inner
    assert cause_of(outer, Oversized) is None


@pytest.mark.parametrize("url", ["http://localhost:8000/v1", "https://[::1]", "http://host/models/@mine"])
def test_a_plain_url_is_taken(url):
    assert check_url(url, "it") == url


@pytest.mark.parametrize(
    "url",
    [
        *("", "localhost:80", "ftp://host", "http://", "http://host:99999", "http://[", "http://a b"),
        *("http://me:secret@host", "me:secret@host", "http://host?key=secret", "http://host#secret"),
    ],
)
def test_any_other_is_refused_without_showing_a_secret(url):
    with pytest.raises(InputError) as caught:
        check_url(url, "it")
    assert "secret" not in str(caught.value)
