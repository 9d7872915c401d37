"""Where the checkout's own files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES, EXAMPLES = ROOT / "tests/fixtures", ROOT / "examples"
