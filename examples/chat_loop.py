"""One episode of a model behind an OpenAI-compatible server.  Usage: python chat_loop.py URL MODEL"""

import json
import sys
from urllib.request import Request, urlopen

import arena

url, model = sys.argv[1:]


def complete(messages):
    body = json.dumps({"model": model, "messages": messages, "tools": arena.TOOLS}).encode()
    request = Request(f"{url}/chat/completions", body, {"Content-Type": "application/json"})
    for _ in range(5):
        with urlopen(request) as response:
            choice = json.load(response)["choices"][0]
        # A reply that the server broke off would cost the model a step.
        if choice.get("finish_reason") not in ("abort", "error") and not choice.get("error"):
            return choice
    sys.exit("the server keeps breaking off its replies")


[task] = arena.generate(seed=7)
chat = arena.Chat()
with arena.Episode(task) as episode:
    while not episode.observation.done:
        chat.see(episode.observation)
        choice = complete(chat.messages())
        chat.say(choice)
        episode.step(choice)
print(f"{episode.record.outcome}, steps: {len(episode.record.steps)}")
