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
# api.md lists the members of these, and leaves the others' to their pages.
CLASSES_WITH_ENTRIES = ("Resamples", "FinalModel")


def public_names():
    """Everything that `tr` exports, with the members of its classes and of `stats`."""
    names = set(tr.__all__) - {"stats"}
    names |= {f"stats.{name}" for name in tr.stats.__all__}
    for owner in CLASSES_WITH_MEMBERS:
        names |= {f"{owner.__name__}.{name}" for name in vars(owner) if is_public(owner, name)}
    return names


def is_member(name):
    return "." in name.removeprefix("stats.")


def has_entry(name):
    return not is_member(name) or name.split(".")[0] in CLASSES_WITH_ENTRIES


def is_public(owner, name):
    docstring = inspect.getdoc(getattr(owner, name))
    return not name.startswith("_") and docstring is not None and ":meta private:" not in docstring


def named(name):
    return attrgetter(name)(tr)


def arguments(function):
    """The positional arguments with their defaults, and "..." if there are keywords too."""
    shown = []
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY:
            shown.append("...")
            break
        if name != "self":
            shown.append(str(parameter.replace(annotation=parameter.empty)))
    return ", ".join(shown).replace("'", '"')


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
