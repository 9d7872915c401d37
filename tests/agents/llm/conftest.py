import pytest

from arena.agents import http_client
from arena.agents.llm.providers import PROVIDERS


@pytest.fixture(autouse=True)
def no_keys_and_no_backoff(monkeypatch):
    monkeypatch.setattr(http_client, "_BACKOFF", lambda state: 0)
    for provider in PROVIDERS.values():
        for name in filter(None, (provider.url_variable, *provider.key_variables)):
            monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def made_up_aws(monkeypatch, tmp_path):
    """boto3 gets made-up credentials, so that it never looks for real ones."""
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name, raising=False)
    aws = {"REGION": "eu-west-1", "ACCESS_KEY_ID": "MADEUPKEYID", "SECRET_ACCESS_KEY": "made-up"}
    aws |= {
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": tmp_path / "no",
        "SHARED_CREDENTIALS_FILE": tmp_path / "no",
    }
    for name, value in aws.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
