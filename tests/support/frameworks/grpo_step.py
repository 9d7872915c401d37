"""One real step of GRPOTrainer on the task file that is named. It prints what happened, as JSON.

SmolLM2 was never taught to call tools. So each of its replies is sampled from a short menu of calls,
by masking every token that would leave the menu. All else is TRL's own: parsing, calls, reward, update.
"""

import json
import sys
from functools import partial
from importlib.resources import files

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import get_json_schema
from trl import GRPOConfig, GRPOTrainer

from arena.lab.client import Lab
from arena.training.trl import EnvironmentFactory

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
plan = json.load(sys.stdin)

tokenizer = AutoTokenizer.from_pretrained(MODEL)
tokenizer.chat_template = (files("trl") / "chat_templates/qwen2_5.jinja").read_text()
model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
texts = [f"<tool_call>\n{json.dumps({'name': n, 'arguments': a})}\n</tool_call>" for n, a in plan["menu"]]
menu = [[*tokenizer.encode(text), tokenizer.eos_token_id] for text in texts]
generate = model.generate


def on_the_menu(start, row, ids):
    said = ids[start:].tolist()
    return [call[len(said)] for call in menu if call[:-1][: len(said)] == said] or [tokenizer.pad_token_id]


def constrained(input_ids, **options):
    return generate(input_ids, prefix_allowed_tokens_fn=partial(on_the_menu, input_ids.shape[1]), **options)


model.generate = constrained

labs, build, close = set(), Lab.__init__, Lab.close
Lab.__init__ = lambda lab, *given, **more: labs.add(lab) or build(lab, *given, **more)
Lab.close = lambda lab: close(lab) or labs.discard(lab)

with EnvironmentFactory(sys.argv[1]) as factory:
    config = GRPOConfig(
        output_dir="out",
        use_cpu=True,
        bf16=False,
        max_steps=1,
        num_generations=4,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=4,
        max_completion_length=400,
        max_tool_calling_iterations=1,
        temperature=10.0,  # so that the group differs
        learning_rate=1e-4,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
    )
    rows = Dataset.from_list(factory.rows())
    trainer = GRPOTrainer(
        model, args=config, train_dataset=rows, processing_class=tokenizer, environment_factory=factory
    )
    before = model.model.norm.weight.clone()
    trainer.train()
    seen = {
        "tools": [get_json_schema(tool) for tool in trainer.tools],
        "records": [each.record.model_dump(mode="json") for each in trainer.environments],
        "rewards": [each.get_reward() for each in trainer.environments],
        "logged": trainer.state.log_history[0],
        "has_learnt": not torch.equal(before, model.model.norm.weight),
    }
print(json.dumps(seen | {"labs": len(labs)}))
