"""Rewrite each entry of api.md from the signature and docstring of the name that it starts with.

Usage: python docs/reference.py
"""

import inspect
import re
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import tidyresample as tr

PAGE = Path(__file__).with_name("api.md")
ENTRY = re.compile(r"^- \[`(?P<name>[\w.]+).*\n(?:  .*\n)*", re.MULTILINE)
# The members of the other public classes serve the package itself, or scikit-learn.
CLASSES_WITH_MEMBERS = (
    tr.Resamples,
    tr.Split,
    tr.InitialSplit,
    tr.ThreeWaySplit,
    tr.FinalModel,
    tr.LeastSquaresFit,
)
# So many functions take these that an entry shows "..." in their place.
SHARED_KEYWORDS = {"breaks", "pool", "skip_small", "row_id", "seed"}
SHARED_KEYWORDS |= {"n_jobs", "progress", "on_error", "ignore_index"}


def public_names():
    """Everything that `tr` exports, with the members of its classes and of `stats`."""
    names = set(tr.__all__) - {"stats"}
    names |= {f"stats.{name}" for name in tr.stats.__all__}
    for owner in CLASSES_WITH_MEMBERS:
        names |= {f"{owner.__name__}.{name}" for name in vars(owner) if is_public(owner, name)}
    return names


def is_public(owner, name):
    docstring = inspect.getdoc(getattr(owner, name))
    return not name.startswith("_") and docstring is not None and ":meta private:" not in docstring


def named(name):
    return attrgetter(name)(tr)


def arguments(function):
    """The arguments with their defaults, as an entry shows them."""
    positional = []
    keywords = []
    hidden = []
    for name, parameter in inspect.signature(function).parameters.items():
        text = str(parameter.replace(annotation=parameter.empty)).replace("'", '"')
        if name == "self":
            continue
        if parameter.kind is not parameter.KEYWORD_ONLY:
            positional.append(text)
        elif name in SHARED_KEYWORDS:
            hidden = ["..."]
        else:
            keywords.append(text.removesuffix("None"))
    star = ["*"] if keywords else []
    return ", ".join(positional + star + keywords + hidden)


def source_file(thing):
    if isinstance(thing, property):
        thing = thing.fget
    elif isinstance(thing, cached_property):
        thing = thing.func
    elif inspect.isclass(thing) and inspect.isfunction(vars(thing).get("__repr__")):
        thing = thing.__repr__  # a class that pickles under its public name hides its module
    return "../" + thing.__module__.replace(".", "/") + ".py"


def entry(match):
    thing = named(match["name"])
    first_paragraph = inspect.getdoc(thing).split("\n\n")[0]
    summary = " ".join(first_paragraph.split())
    call = f"`({arguments(thing)})`" if inspect.isfunction(thing) else ""
    return f"- [`{match['name']}`]({source_file(thing)}){call}\\\n  {summary}\n"


def refreshed():
    return ENTRY.sub(entry, PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(refreshed(), "utf-8")
