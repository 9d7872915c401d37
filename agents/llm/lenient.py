"""Models that take the tool calls and errors of servers which stray from OpenAI's form."""

from typing import Any

from openai.types.chat import ChatCompletion
from pydantic_ai.exceptions import ModelAPIError
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.openrouter import OpenRouterModel

from arena.protocol.chat import as_json, calls_in, error_in, field_of


def _mend(call: Any) -> None:
    """Its arguments may be an object or missing. pydantic-ai makes up an id for an empty one."""
    call.id = str(field_of(call, "id") or "")
    call.type = field_of(call, "type") or "function"
    call.function.name = field_of(call.function, "name") or ""
    call.function.arguments = as_json(field_of(call.function, "arguments"))


class LenientChatModel(OpenAIChatModel):
    def validate_completion(self, response: ChatCompletion) -> Any:
        if response.choices and (error := error_in(response)):  # pydantic-ai would read the choice
            raise ModelAPIError(self.model_name, "an error beside the reply", body={"error": error})
        for choice in response.choices or ():
            for call in calls_in(choice.message):
                _mend(call)
        return super().validate_completion(response)


class LenientOpenRouterModel(LenientChatModel, OpenRouterModel):
    pass
