"""What is particular to OpenRouter, Azure and Bedrock."""

import json

import pytest
from model_stub import ModelStub, Raw, encode, error, finish, run, script

from arena.agents.llm import connect
from arena.agents.llm.options import Options
from arena.agents.llm.prices import Tariff
from arena.agents.llm.providers import locate
from arena.errors import InputError
from arena.protocol import Observation

CLAUDE = "bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0"
KEY = "sk-do-not-tell-0123456789"


@pytest.fixture
def stub():
    with ModelStub(script(run("r0", "ip route", thought="Hm."), finish())) as server:
        yield server


def two_replies(model, **options):
    agent = connect(model, options, 60).make(None)
    found = [agent.act(Observation(brief="Mend it.", step=step)) for step in range(2)]
    assert (found[0].action["command"], found[1].action["claim"]) == ("ip route", "fixed")
    return found


def test_openrouter_caches_gets_its_reasoning_back_and_names_the_cost(stub):
    detail = {"type": "reasoning.text", "text": "Hm.", "signature": "sealed", "format": "anthropic-claude-v1"}

    def billed(request, respond=stub.respond):
        body = json.loads(encode(request, respond(request)).body)
        body["choices"][0]["message"]["reasoning_details"] = [detail]
        body["usage"]["cost"] = 0.25
        return Raw(200, json.dumps(body).encode())

    stub.respond = stub.preflight = billed
    model, options = "openrouter/anthropic/claude-sonnet-4.5", {"base_url": stub.base_url()}
    first, _ = two_replies(model, **options)
    _, said, result = stub.requests[1].messages
    assert detail.items() <= said["reasoning_details"][0].items()
    assert "cache_control" in result["content"][-1]
    assert (first.usage.cost, first.text.startswith("<think>Hm.</think>")) == (0.25, True)
    assert connect(model, options, 60).priced


def test_openrouter_is_known_by_its_address_too(monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    options = Options(base_url="https://openrouter.ai/api/v1", key_env="MY_KEY")
    assert locate("openai/maker/m", options).api == "openrouter"


@pytest.mark.parametrize(
    ("provider", "path"), [("azure", "chat/completions"), ("azure-responses", "responses")]
)
def test_azures_key_goes_only_to_the_users_own_resource(stub, provider, path, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{stub.url}/")
    two_replies(f"{provider}/mine")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "http://127.0.0.1:1")
    stub.preflight = script(error(503))  # which the SDK does not retry either
    connect(f"{provider}/mine", {"base_url": stub.url}, 60)
    assert [KEY in str(request.headers) for request in stub.preflights] == [True, False]
    assert {request.path for request in stub.preflights} == {f"/openai/v1/{path}"}


def test_bedrock_caches_and_is_sent_credentials_only_where_the_user_says(stub, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", stub.url)
    two_replies(CLAUDE)
    assert "cachePoint" in stub.requests[1].text
    stub.preflight = script(error(503))  # which the SDK does not retry either
    connect(CLAUDE, {"base_url": stub.url}, 60)
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    connect(CLAUDE, {"base_url": stub.url}, 60)
    connect(CLAUDE, {}, 60)
    signed, *others = (request.headers.get("authorization") for request in stub.preflights)
    assert "Credential=MADEUPKEYID/" in signed
    assert others == [None, None, f"Bearer {KEY}"]


@pytest.mark.parametrize(
    ("model", "variables", "words"),
    [
        ("openrouter/maker/m", {}, "set OPENROUTER_API_KEY"),
        ("openrouter/m", {"OPENROUTER_BASE_URL": "{}"}, "the model's maker"),
        ("azure/m", {}, "set AZURE_OPENAI_ENDPOINT"),
        ("azure/m", {"AZURE_OPENAI_ENDPOINT": "{}"}, "set AZURE_OPENAI_API_KEY"),
        (CLAUDE, {"AWS_REGION": "elsewhere.example/"}, "set AWS_REGION"),
        (CLAUDE, {"AWS_PROFILE": "nobody"}, "nobody"),
        (CLAUDE, {}, "refused your AWS credentials (HTTP 403: not you)"),
    ],
)
def test_what_is_missing_is_named(stub, model, variables, words, monkeypatch):
    stub.preflight = script(
        Raw(403, b'{"message": "not you"}', {"x-amzn-ErrorType": "AccessDeniedException"})
    )
    for name, value in {"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "{}", **variables}.items():
        monkeypatch.setenv(name, value.format(stub.url))
    with pytest.raises(InputError) as caught:
        connect(model, {}, 60)
    assert words in str(caught.value)


@pytest.mark.parametrize("model", ["openrouter/anthropic/claude-sonnet-4.5", "azure/gpt-4.1", CLAUDE])
def test_each_has_listed_prices(model, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com")
    options = Options(key_env="MY_KEY")
    assert Tariff(locate(model, options), options).is_known
