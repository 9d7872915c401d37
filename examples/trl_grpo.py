"""One step of GRPO on a fresh task, small enough for a CPU. It shows the wiring, and teaches nothing yet.

The one argument is the model. The default is too small to call tools by itself; give one that can.
"""

import sys
from importlib.resources import files

from datasets import Dataset
from transformers import AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

from arena.training.trl import EnvironmentFactory

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
model = sys.argv[1] if len(sys.argv) > 1 else SMALL
tokenizer = AutoTokenizer.from_pretrained(model)
if model == SMALL:  # its own chat template cannot show tools
    tokenizer.chat_template = (files("trl") / "chat_templates/qwen2_5.jinja").read_text()

config = GRPOConfig(
    output_dir="runs/grpo",
    max_steps=1,
    num_generations=2,
    per_device_train_batch_size=1,
    gradient_accumulation_steps=2,
    max_completion_length=128,  # for the whole rollout, with the tools' results: raise it to train
    shuffle_dataset=False,  # so that the next tasks can be drawn ahead
    bf16=False,
    logging_steps=1,
    save_strategy="no",
    report_to="none",
)
with EnvironmentFactory(suite="netarena", faults=1) as factory:
    rows = Dataset.from_list(factory.rows(100, seed=7))
    GRPOTrainer(
        model, args=config, train_dataset=rows, processing_class=tokenizer, environment_factory=factory
    ).train()
