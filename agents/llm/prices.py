"""What a reply cost: at the user's prices, by OpenRouter's bill, or by genai-prices' installed list."""

from genai_prices import calc_price
from genai_prices.types import PriceCalculation
from pydantic_ai.usage import RequestUsage

from arena.agents.llm.options import Options
from arena.agents.llm.providers import Endpoint
from arena.protocol import Usage


def is_measured(used: RequestUsage) -> bool:
    """No request is empty, so a server that counts no input has not counted."""
    return not used.unmeasured_requests and 0 < used.input_tokens < 10**9 and 0 <= used.output_tokens < 10**9


class Tariff:
    def __init__(self, endpoint: Endpoint, options: Options) -> None:
        self._endpoint, self._options = endpoint, options
        sample = RequestUsage(input_tokens=1000, output_tokens=1000)
        listed = self._listed(sample)
        self.is_known = self._cost(sample) is not None
        self.context_tokens = listed.model.context_window if listed else None

    def _listed(self, used: RequestUsage) -> PriceCalculation | None:
        # By the server's address: a local model under a famous name does not cost what that one does.
        try:
            return calc_price(used, self._endpoint.model, provider_api_url=self._endpoint.url)
        except (LookupError, ValueError):
            return None

    def _cost(self, used: RequestUsage) -> float | None:
        if (own := self._options.own_cost(used.input_tokens, used.output_tokens)) is not None:
            return own
        # It has several providers for a model, each with its own price.
        if self._endpoint.api == "openrouter" and used.cost is not None and 0 <= float(used.cost) < 1e6:
            return float(used.cost)
        listed = self._listed(used)
        return float(listed.total_price) or None if listed else None  # some are listed without a price

    def usage(self, used: RequestUsage) -> Usage:
        if not is_measured(used):
            return Usage()
        return Usage(input_tokens=used.input_tokens, output_tokens=used.output_tokens, cost=self._cost(used))
