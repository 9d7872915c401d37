"""Why the kernel lacks something that a module would give it, and how to get that."""

import platform
from pathlib import Path

from arena.lab.host import facts, packages, remedies

STOCK_KERNEL = "boot your distribution's stock kernel, or use vagrant/Vagrantfile"
_LOADED, _TREES = Path("/proc/modules"), Path("/lib/modules")


def _names(listing: Path) -> set[str]:
    """Each line starts with a module's name or file, such as kernel/net/sched/sch_netem.ko.zst."""
    words = (row.split()[0] for row in facts.text_of(listing).splitlines())
    return {Path(word).name.partition(".")[0].replace("-", "_") for word in words}


def _install(modules: str) -> str:
    """Some distributions keep the rarer modules in a package of their own."""
    if packages.has_dnf():
        extra = f"kernel-modules-extra-{platform.release()}"
    elif "ubuntu" in facts.distributions() and "microsoft" not in platform.release():
        extra = f"linux-modules-extra-{platform.release()}"
    else:
        return STOCK_KERNEL
    return f"{packages.install([extra])}, then {remedies.load_modules(modules)}"


def explain(modules: str) -> str | None:
    """The cause and the remedy. None if the kernel has them all, so that the cause lies elsewhere."""
    if not _LOADED.exists():
        return f"this kernel has no modules, and must be built with {modules}; {STOCK_KERNEL}"
    tree = _TREES / platform.release()
    present = _names(_LOADED) | _names(tree / "modules.builtin")
    if not (absent := [name for name in modules.split() if name not in present]):
        return None
    names = " ".join(absent)
    if facts.setting("kernel.modules_disabled"):
        return f"kernel.modules_disabled keeps {names} from loading; {remedies.load_modules_at_boot(names)}"
    # A container does not see its host's modules.
    if facts.is_container() or _names(tree / "modules.dep").issuperset(absent):
        return f"the kernel has not loaded {names}; {remedies.load_modules(names)}"
    if not tree.is_dir():
        return f"{tree} is gone, as after an upgrade of the kernel; reboot"
    return f"{names} is not among the installed modules; {_install(names)}"
