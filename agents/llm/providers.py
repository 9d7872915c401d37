"""From PROVIDER/MODEL to a server, and the key that it may be sent."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from arena.agents.http_client import check_url
from arena.agents.llm.options import Options
from arena.agents.redaction import redact
from arena.errors import InputError, unknown

Api = Literal["chat", "responses", "anthropic", "google", "openrouter", "azure", "azure-responses", "bedrock"]

_SHORTEST_SECRET = 6  # to hide a placeholder such as "x" would garble commands


class Provider(NamedTuple):
    api: Api
    url: str  # empty if each customer has their own
    url_variable: str | None = None
    key_variables: tuple[str, ...] = ()


_OPENAI = Provider("responses", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",))
_AZURE = Provider("azure", "", "AZURE_OPENAI_ENDPOINT", ("AZURE_OPENAI_API_KEY",))
PROVIDERS = {
    "openai": _OPENAI,
    "openai-responses": _OPENAI,
    "anthropic": Provider(
        "anthropic", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",)
    ),
    "google": Provider(
        "google",
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    "openrouter": Provider(
        "openrouter", "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", ("OPENROUTER_API_KEY",)
    ),
    "azure": _AZURE,
    "azure-responses": _AZURE._replace(api="azure-responses"),
    "bedrock": Provider(
        "bedrock",
        "https://bedrock-runtime.{region}.amazonaws.com",
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        ("AWS_BEARER_TOKEN_BEDROCK",),
    ),
    "ollama": Provider("chat", "http://localhost:11434/v1"),
    "vllm": Provider("chat", "http://localhost:8000/v1"),
}


@dataclass(frozen=True)
class Endpoint:
    spec: str
    model: str
    api: Api
    url: str
    key_variable: str | None = None
    key: str = field(default="", repr=False)
    is_service: bool = False  # it is a provider's own, and not some server with the same API
    region: str | None = None  # of AWS
    signs: bool = False  # with the user's AWS credentials, since there is no key

    def hide_key(self, text: str) -> str:
        """For all that the server says, since it may echo the key."""
        if len(self.key) < _SHORTEST_SECRET:
            return text
        return redact(text, self.key, "[key]")


def _variable(name: str | None) -> str:
    return os.environ.get(name, "").strip() if name else ""


def _key_variable(spec: str, provider: Provider, options: Options, is_home: bool) -> str | None:
    if options.key_env is not None:
        if _variable(options.key_env):
            return options.key_env
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", options.key_env):  # perhaps the key itself, so not shown
            raise InputError(f"{spec}: key_env must be the name of an environment variable that is set")
        raise InputError(f"{spec} needs a key: set {options.key_env}")
    if options.base_url and not is_home:
        return None  # a spec or a run file from someone else must not be able to draw the usual key away
    found = next(filter(_variable, provider.key_variables), None)
    if is_home and provider.key_variables and not found and provider.api != "bedrock":
        raise InputError(f"{spec} needs a key: set {' or '.join(provider.key_variables)}")
    return found


def _region(spec: str) -> str:
    region = _variable("AWS_REGION") or _variable("AWS_DEFAULT_REGION")
    if not re.fullmatch(r"[a-z]+(-[a-z0-9]+)+", region):
        raise InputError(f"{spec} needs a region: set AWS_REGION to one like us-east-1")
    return region


def _is_at(url: str, other: str) -> bool:
    return url.lower().split("/")[:3] == other.lower().split("/")[:3]


def _api(name: str, url: str, is_home: bool) -> Api:
    if name != "openai" or is_home:
        return PROVIDERS[name].api
    # Spoken to as any compatible server, OpenRouter would cache no prompts and keep no reasoning.
    return "openrouter" if _is_at(url, PROVIDERS["openrouter"].url) else "chat"


def locate(argument: str, options: Options) -> Endpoint:
    name, _, model = argument.partition("/")
    spec = f"llm:{argument}"
    if not model or not model.isprintable() or re.search(r"[ ,]", model):
        raise InputError(f"{spec} must have the form llm:PROVIDER/MODEL[,KEY=VALUE...]")
    if name not in PROVIDERS:
        choice = str(unknown("provider", name, PROVIDERS))
        raise InputError(f"{choice} (any OpenAI-compatible server is llm:openai/MODEL,base_url=URL)")
    provider = PROVIDERS[name]
    region = _region(spec) if provider.api == "bedrock" else None
    home = provider.url.format(region=region) or _variable(provider.url_variable)
    if options.base_url is not None:
        url = check_url(options.base_url, "base_url")
    elif home:
        url = check_url(_variable(provider.url_variable) or home, str(provider.url_variable))
    else:
        raise InputError(f"{spec} needs an address: set {provider.url_variable}, or give base_url")
    is_home = _is_at(url, home)
    variable = _key_variable(spec, provider, options, is_home)
    if not re.fullmatch(r"[!-~]*", key := _variable(variable)):
        raise InputError(f"{variable} holds a space or another character that no key has")
    api = _api(name, url, is_home)
    signs = api == "bedrock" and not key and (is_home or not options.base_url)
    is_service = (is_home and bool(provider.key_variables)) or _is_at(url, PROVIDERS["openrouter"].url)
    return Endpoint(spec, model, api, url, variable, key, is_service, region, signs)
