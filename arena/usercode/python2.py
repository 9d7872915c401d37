"""Tells Python 2, in which many Mininet files were written, by the error that Python 3 raises."""

import re

_SYNTAX = {
    "a print statement": r"""(^|[:;])\s*print(\s+[\w"'\[{]|["'])""",
    "an exec statement": r"""^\s*exec\s+[\w"']""",
    "`except Error, name`": r"^\s*except\s+([\w.]+|\([^()]*\))\s*,\s*\w+\s*:",
    "`raise Error, text`": r"^\s*raise\s+[\w.]+\s*,",
    "<>": r"<>",
    "backquotes": r"""^[^"'#]*`[^`]+`""",
    "an old form of number": r"""^[^"'#]*(?<![\w.])(0[0-7]*[1-7]|\d+L|0x[\da-fA-F]+L)(?![\w.])""",
    "a ur string": r"""\bur["']""",
    "a tuple as a parameter": r"\blambda\s*\(",
}
_GONE = {
    NameError: "xrange raw_input unicode unichr basestring long reduce execfile cmp",
    AttributeError: "iteritems iterkeys itervalues has_key maxint",
    ModuleNotFoundError: "ConfigParser cPickle cStringIO StringIO Queue Tkinter commands httplib urllib2",
}


def _sign(error: BaseException) -> str | None:
    if isinstance(error, TabError):
        return "tabs mixed with spaces"
    if isinstance(error, SyntaxError):
        line = (error.text or "")[:300]
        return next((sign for sign, form in _SYNTAX.items() if re.search(form, line)), None)
    if isinstance(error, TypeError) and 'Did you mean "print(' in str(error):
        return "a print statement"
    name = getattr(error, "name", None)
    return name if name in _GONE.get(type(error), "").split() else None


def python2_advice(error: BaseException) -> str | None:
    if isinstance(error, TypeError) and "'float' object cannot be interpreted as an integer" in str(error):
        return "a float is used as a whole number; if this is Python 2, convert its / to //"
    if not (sign := _sign(error)):
        return None
    return (
        f"this is Python 2 ({sign}); convert it with `expand -i OLD.py > NEW.py` for its tabs, "
        "and then `2to3 -w NEW.py`, which comes with Python up to 3.12"
    )
