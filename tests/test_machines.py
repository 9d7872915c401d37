"""The Vagrantfile, the cloud-init file and the Containerfile. What builds a machine is an opt-in."""

import os
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml
from places import ROOT

USER_DATA = ROOT / "vagrant/cloud-init.yaml"
needs_vagrant = pytest.mark.skipif(not shutil.which("vagrant"), reason="needs Vagrant")


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def vagrant(folder, *arguments, url="", sha256=""):
    settings = {
        "ARENA_BOX_URL": url,
        "ARENA_BOX_SHA256": sha256,
        "VAGRANT_HOME": str(folder / "home"),
        "VAGRANT_DOTFILE_PATH": str(folder / "state"),
        "VAGRANT_CHECKPOINT_DISABLE": "1",
    }
    return run("vagrant", *arguments, cwd=ROOT / "vagrant", env=os.environ | settings)


@needs_vagrant
@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "sha256", "cause"),
    [
        ("debian/bookworm64", "", "ARENA_BOX_URL is no URL"),
        ("https://", "", "ARENA_BOX_URL is no URL"),
        ("http://127.0.0.1/debian.box", "", "set ARENA_BOX_SHA256"),
        ("file:///debian.box", "d41d8cd98f00b204e9800998ecf8427e", "ARENA_BOX_SHA256 is no SHA-256"),
        ("", "0" * 64, "without ARENA_BOX_URL"),
    ],
)
def test_a_badly_named_box_is_refused_in_one_line(tmp_path, url, sha256, cause):
    done = vagrant(tmp_path, "validate", "--ignore-provider", url=url, sha256=sha256)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert cause in line


def test_the_script_that_sed_cuts_out_for_lima_is_all_that_cloud_init_does():
    text = USER_DATA.read_text()
    assert text.startswith("#cloud-config\n")
    assert text.isascii()  # some clouds take nothing else
    [script] = re.findall(r"sed -n '(.*?)' ", (ROOT / "docs/how-to/machines.md").read_text())
    assert yaml.safe_load(text) == {"runcmd": [run("sed", "-n", script, USER_DATA).stdout]}


def test_user_data_that_names_no_repository_says_so_before_it_runs_any_program(tmp_path):
    [script] = yaml.safe_load(USER_DATA.read_text())["runcmd"]
    done = run("/bin/sh", "-c", script, env={"PATH": str(tmp_path)})
    [line] = done.stderr.splitlines()
    assert done.returncode == 2
    assert "names no repository" in line


def test_new_machines_get_the_daemons_of_every_suite_that_setup_knows():
    known = re.findall(r'"--suite (\w+)"', (ROOT / "scripts/setup").read_text())
    [installed] = re.findall(r"for suite in (.*?);", (ROOT / "scripts/install-for-all").read_text())
    assert sorted(installed.split()) == sorted(known)


def test_the_image_gets_all_that_the_package_is_built_from_and_no_runs():
    lines = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    copied = {line[1:] for line in lines if line.startswith("!")}
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, folders = settings["project"], settings["tool"]["setuptools"]["package-dir"].values()
    assert lines[0] == "*"
    assert copied >= {"pyproject.toml", project["readme"], *project["license-files"], *folders}
    assert "runs" not in copied


def test_an_unknown_kind_of_machine_is_refused():
    done = run(ROOT / "scripts/try-machine", "lima")
    assert (done.returncode, done.stderr) == (
        2,
        "try-machine: give one of vagrant, cloud-init or container\n",
    )


@pytest.mark.opt_in
@pytest.mark.timeout(7200)
@pytest.mark.skipif(os.geteuid() == 0, reason="needs an ordinary user")
@pytest.mark.parametrize("kind", ["vagrant", "cloud-init", "container"])
def test_a_new_machine_gets_as_far_as_a_plot_on_the_host(kind):
    done = run(ROOT / "scripts/try-machine", kind)
    assert done.returncode == 0, done.stderr
    assert (ROOT / done.stderr.rpartition("the plot is ")[2].strip()).read_bytes().startswith(b"\x89PNG")
