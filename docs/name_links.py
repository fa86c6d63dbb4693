"""A Sphinx extension that links each public name, in text and in code, to its page."""

import re

import reference
from docutils import nodes
from name_pages import page_of
from sphinx import addnodes

PUBLIC = reference.public_names()
# These also name a column or an argument, so they are linked only as `tr.name`.
AMBIGUOUS = {"analysis", "apparent", "assessment", "metric", "p_value"}
AMBIGUOUS |= {"testing", "training", "validation"}
# What the manual calls an instance of each class.
INSTANCES = {
    "rs": "Resamples",
    "fits": "Resamples",
    "folds": "Resamples",
    "split": "Split",
    "final": "FinalModel",
}
NAME_OR_CALL = re.compile(r"(?P<name>[\w.]+)(?P<call>\(.*)?", re.DOTALL)
HIGHLIGHTED_NAME = re.compile(
    r'<span class="n">tr</span>(?:<span class="o">\.</span><span class="n">\w+</span>)+'
)


def setup(app):
    app.connect("doctree-read", link_text)
    app.connect("missing-reference", link_from_stats)
    app.connect("html-page-context", link_code)


def public_name(code):
    """The public name that a piece of inline code starts with, or None."""
    match = NAME_OR_CALL.fullmatch(code)
    if match is None:
        return None
    name = match["name"]
    receiver, _, attribute = name.partition(".")
    if receiver == "tr":
        candidates = [attribute]
    elif receiver in INSTANCES:
        candidates = [f"{INSTANCES[receiver]}.{attribute}"]
    elif match["call"] == "()":
        candidates = [f"Resamples.{name}", f"Split.{name}"]
    else:
        candidates = {name} - AMBIGUOUS
    return next((each for each in candidates if each in PUBLIC), None)


def link_text(app, doctree):
    """Link inline code, and the types in docstrings, which are in italics."""
    for code in [*doctree.findall(nodes.literal), *doctree.findall(nodes.emphasis)]:
        name = public_name(code.astext())
        is_linked = isinstance(code.parent, nodes.reference | addnodes.pending_xref)
        if name is None or is_linked or app.env.docname == f"docs/reference/{name}":
            continue
        link = addnodes.pending_xref(
            refdomain="py", reftype="obj", reftarget=f"tidyresample.{name}", refwarn=True
        )
        code.replace_self(link)
        link.append(code)


def link_from_stats(app, env, node, text):
    """Sphinx looks for a statistic's "See Also" names in `stats` alone."""
    if node["reftarget"] not in PUBLIC:
        return None
    target = f"tidyresample.{node['reftarget']}"
    python = env.get_domain("py")
    return python.resolve_xref(env, node["refdoc"], app.builder, "obj", target, node, text)


def link_code(app, page, template, context, doctree):
    def linked(match):
        name = re.sub("<.*?>", "", match[0]).removeprefix("tr.")
        if name not in PUBLIC:
            return match[0]
        address = context["pathto"](f"docs/reference/{page_of(name)}")
        return f'<a href="{address}">{match[0]}</a>'

    if "body" in context:
        context["body"] = HIGHLIGHTED_NAME.sub(linked, context["body"])
