"""Stamps a wheel with its commit, for run.json and `arena --version`. All else is in pyproject.toml."""

import runpy
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class Stamped(build_py):
    def run(self):
        super().run()
        source = runpy.run_path("arena/store/commit.py")
        stamp = Path(self.build_lib, "arena/store", source["STAMP"])
        stamp.unlink(missing_ok=True)  # of an earlier build
        if not self.editable_mode and (commit := source["commit"]()):
            stamp.write_text(f"{commit}\n")


setup(cmdclass={"build_py": Stamped})
