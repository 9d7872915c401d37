"""What is checked before the first episode, and what a server is sent."""

import socket

import pytest
from model_stub import Answer, ModelStub, Raw, error, finish, script
from pydantic_ai.usage import RequestUsage

from arena.agents.llm import connect
from arena.agents.llm.options import Options
from arena.agents.llm.prices import Tariff
from arena.agents.llm.providers import PROVIDERS, locate
from arena.errors import InputError
from arena.protocol import Observation, Usage

APIS = ["openai", "openai-responses", "anthropic", "google"]
KEY = "sk-do-not-tell-0123456789"


@pytest.fixture
def stub():
    with ModelStub(script(finish())) as server:
        yield server


def reach(stub, model="openai/stub", seconds=60, **options):
    return connect(model, {"base_url": stub.base_url(model.partition("/")[0]), **options}, seconds)


def first_reply(loaded):
    return loaded.make(None).act(Observation(brief="Mend it."))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"temprature": "1"}, "unknown option 'temprature'; did you mean temperature?"),
        ({"temperature": "hot"}, "temperature: Input should be a valid number"),
        ({"temperature": "nan"}, "temperature"),
        ({"max_tokens": True}, "max_tokens"),
        ({"max_tokens": "0"}, "max_tokens"),
        ({"max_tokens": 2048, "context_tokens": 2048}, "no room"),
        ({"style": "terse"}, "'few-shot'"),
        ({"input_price": 1}, "go together"),
        ({"api_key": KEY}, "key_env=NAME"),
        ({"key_env": KEY}, "name of an environment variable"),
        ({"key_env": "ARENA_UNSET_KEY"}, "set ARENA_UNSET_KEY"),
        ({"base_url": "localhost:8000"}, "base_url must be like"),
        ({"base_url": f"http://me:{KEY}@localhost"}, "no password"),
        ({"template": "{{ brief }}", "style": "few-shot"}, "only one"),
        ({"template": "\n{{ brief"}, "line 2"),
        ({"template": "{{ brief }} {{ fault }}"}, "'fault' is undefined"),
        ({"template": "{{ brief.__class__.__mro__ }}"}, "unsafe"),
        ({"template": "{% include 'other.jinja' %}"}, "the template fails"),
        ({"template": "Mend it."}, "must hold {{ brief }}"),
    ],
)
def test_a_bad_option_is_named_before_any_request(stub, options, words):
    with pytest.raises(InputError) as caught:
        reach(stub, **options)
    assert words in str(caught.value)
    assert KEY not in str(caught.value)
    assert not stub.preflights


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("gpt", "llm:PROVIDER/MODEL"),
        ("openai/", "llm:PROVIDER/MODEL"),
        ("openai/m,temperature", "KEY=VALUE"),
        ("antropic/m", "did you mean anthropic"),
        ("openai/m", "set OPENAI_API_KEY"),
        ("anthropic/m", "set ANTHROPIC_API_KEY"),
        ("google/m", "set GOOGLE_API_KEY or GEMINI_API_KEY"),
    ],
)
def test_a_bad_spec_or_missing_key_is_named(argument, words):
    with pytest.raises(InputError, match=words):
        locate(argument, Options())


def test_openai_itself_is_spoken_to_by_responses_and_others_by_chat(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n")
    home, local = locate("openai/m", Options()), locate("ollama/library/m:7b", Options())
    assert (home.api, home.key) == ("responses", KEY)
    assert (local.api, local.key, local.model) == ("chat", "", "library/m:7b")
    assert KEY not in repr(home)
    monkeypatch.setenv("OPENAI_API_KEY", "two\nlines")
    with pytest.raises(InputError, match="OPENAI_API_KEY holds"):
        locate("openai/m", Options())


@pytest.mark.parametrize("api", APIS)
@pytest.mark.slow
def test_the_usual_key_goes_to_an_address_from_the_environment_but_not_from_a_spec(stub, api, monkeypatch):
    monkeypatch.setenv(PROVIDERS[api].key_variables[0], KEY)
    monkeypatch.setenv(PROVIDERS[api].url_variable, stub.base_url(api))
    reach(stub, f"{api}/stub")
    connect(f"{api}/stub", {}, 60)
    assert [KEY in str(request.headers) for request in stub.preflights] == [False, True]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (error(401, f"bad key\n{KEY}"), "refused the key in MY_KEY (HTTP 401: bad key [key])"),
        (error(404), "has no model stub"),
        (error(400, "top_p is not allowed"), "top_p is not allowed"),
        (error(402), "quota or credit"),
    ],
)
def test_a_refusal_stops_the_run(stub, api, answer, words, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    stub.preflight = script(answer)
    with pytest.raises(InputError) as caught:
        reach(stub, f"{api}/stub", key_env="MY_KEY")
    assert words in str(caught.value)


@pytest.mark.parametrize("api", [*APIS, "bedrock"])
def test_nothing_listening_stops_the_run(api):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot connect"):
            connect(f"{api}/stub", {"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}"}, 60)


def test_a_redirect_is_not_followed(stub):
    with ModelStub(script(finish())) as other:
        stub.preflight = script(Raw(307, headers={"Location": f"{other.url}/v1/messages"}))
        for api in [*APIS, "bedrock"]:
            with pytest.raises(InputError, match="307"):
                reach(stub, f"{api}/stub")
    assert not other.preflights


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("answer", [error(429), error(503), Raw(0), Raw(200, b"<html>")])
def test_a_passing_failure_lets_the_run_go_on_and_no_sdk_retries_it(stub, api, answer):
    stub.preflight = script(answer)
    assert first_reply(reach(stub, f"{api}/stub")).action["claim"] == "fixed"
    assert len(stub.preflights) == 1
    assert "tools" in stub.requests[0].body


def test_a_slow_check_lets_the_run_go_on(stub):
    stub.preflight = lambda request: stub.closing.wait() and Raw(0)
    assert reach(stub, seconds=0.2).name == "stub"


def test_native_tools_that_are_refused_stop_the_run(stub):
    stub.preflight = script(error(400, "stub does not support tools"))
    with pytest.raises(InputError, match="try tools=text"):
        reach(stub, tools="native")


def test_settings_reach_each_api(stub):
    first_reply(reach(stub, temperature="0", top_p=0.5, max_tokens="99", reasoning="low", tools="text"))
    first_reply(reach(stub, "openai-responses/gpt-6.1-sol", reasoning="high", max_tokens=99))
    first_reply(reach(stub, "anthropic/claude-sonnet-5-5", reasoning="low", max_tokens=9999))
    first_reply(reach(stub, "google/stub", temperature=0.5, max_tokens=99))
    chat, responses, anthropic, google = (request.body for request in stub.requests)
    assert {
        "temperature": 0,
        "top_p": 0.5,
        "max_tokens": 99,
        "reasoning_effort": "low",
    }.items() <= chat.items()
    assert "tools" not in chat
    assert (responses["reasoning"]["effort"], responses["max_output_tokens"]) == ("high", 99)
    assert (anthropic["output_config"]["effort"], anthropic["max_tokens"]) == ("low", 9999)
    assert "cache_control" in anthropic
    assert {"temperature": 0.5, "maxOutputTokens": 99}.items() <= google["generationConfig"].items()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("openai-responses/gpt-6.1-sol", {"temperature": 0.5, "reasoning": "high"}),
        ("anthropic/claude-sonnet-5-5", {"temperature": 0.5, "reasoning": "high"}),
        ("openai-responses/gpt-4.1", {"reasoning": "high"}),
    ],
)
def test_a_setting_that_would_be_dropped_stops_the_run(stub, model, options):
    with pytest.raises(InputError, match=r"leave (it|some) out"):
        reach(stub, model, **options)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("tokens", [None, (0, 0)])
def test_usage_that_is_not_reported_is_unknown(stub, api, tokens):
    stub.respond = stub.preflight = script(Answer("OK", tokens=tokens))
    loaded = reach(stub, f"{api}/stub", input_price=1, output_price=2)
    assert not loaded.priced
    assert first_reply(loaded).usage == Usage()


def test_a_local_model_with_a_famous_name_has_no_price(stub):
    loaded = reach(stub, "openai/gpt-4.1")
    assert not loaded.priced
    assert first_reply(loaded).usage == Usage(input_tokens=1000, output_tokens=100)


@pytest.mark.parametrize(
    "model", ["openai/gpt-4.1", "anthropic/claude-sonnet-5-5", "google/gemini-3.8-flash"]
)
def test_a_providers_model_has_its_listed_price_and_cached_tokens_cost_less(model, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    options = Options(key_env="MY_KEY")
    tariff = Tariff(locate(model, options), options)
    fresh = tariff.usage(RequestUsage(input_tokens=10_000, output_tokens=100))
    cached = tariff.usage(RequestUsage(input_tokens=10_000, cache_read_tokens=9000, output_tokens=100))
    assert 0 < cached.cost < fresh.cost < 0.1
    assert tariff.is_known
    assert tariff.context_tokens > 100_000
    assert not Tariff(locate(f"{model.partition('/')[0]}/unheard-of", options), options).is_known
