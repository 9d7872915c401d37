import pytest

from arena.agents.redaction import redact


@pytest.mark.parametrize("spelled", ["sk.a/b=", r"sk.a\/b\u003d", r"\u0073k.a\u002Fb\u003D"])
def test_a_secret_goes_however_json_spells_it(spelled):
    assert redact(f"echo {spelled} skxa/b=", "sk.a/b=", "[key]") == "echo [key] skxa/b="
