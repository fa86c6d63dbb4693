"""A Sphinx extension that gives each public function and class a page, grouped as in api.md."""

import inspect
import re
import shutil

import reference

FOLDER = reference.PAGE.with_name("reference")
SECTION = re.compile(r"^## (?P<title>.*)\n(?P<body>(?:(?!## ).*\n)*)", re.MULTILINE)
LINK_TO_SOURCE = re.compile(r"\[`(?P<name>[\w.]+)`\]\(\.\./tidyresample/[\w/]+\.py\)")
EXAMPLE_FRAMES = """
.. raw:: html

   <details><summary>The imports and frames that the examples use</summary>

.. literalinclude:: /conftest.py
   :prepend: import pandas as pd
             import tidyresample as tr
   :start-after: # The frames
   :end-before: @pytest.fixture

.. raw:: html

   </details>
"""


def setup(app):
    app.connect("builder-inited", write_pages)
    app.connect("source-read", adapt_reference)
    app.connect("autodoc-process-signature", hide_constructor)


def page_of(name):
    """The page that documents a public name. A class's members are on the class's page."""
    owner = name.split(".")[0]
    if inspect.isclass(reference.named(owner)):
        return f"{owner}-class"  # `Metric` and `metric` would be one file on macOS and Windows
    return name


def groups():
    """The title and the text of each section of api.md that lists names, by its page."""
    sections = SECTION.findall(reference.PAGE.read_text("utf-8"))
    return {
        "group-" + re.sub(r"\W+", "-", title.lower()): (title, body)
        for title, body in sections
        if reference.ENTRY.search(body)
    }


def write_pages(app):
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    for group, (title, body) in groups().items():
        owners = [name for name in reference.ENTRY.findall(body) if not reference.is_member(name)]
        for name in owners:
            (FOLDER / f"{page_of(name)}.rst").write_text(name_page(name), "utf-8")
        text = f"# {title}\n{linked_to_pages(body)}{toctree(map(page_of, owners))}"
        (FOLDER / f"{group}.md").write_text(text, "utf-8")


def name_page(name):
    members = sorted(each for each in reference.public_names() if each.startswith(f"{name}."))
    module, _, short_name = f"tidyresample.{name}".rpartition(".")
    directive = "autoclass" if inspect.isclass(reference.named(name)) else "autofunction"
    text = f"{name}\n{'=' * len(name)}\n\n.. currentmodule:: {module}\n\n"
    text += f".. {directive}:: {short_name}\n"
    if members:
        text += f"   :members: {', '.join(member.split('.')[1] for member in members)}\n"
        text += "   :member-order: bysource\n"
    if any(">>>" in inspect.getdoc(reference.named(each)) for each in [name, *members]):
        text += EXAMPLE_FRAMES
    return text


def toctree(pages):
    return "\n```{toctree}\n:hidden:\n\n" + "\n".join(pages) + "\n```\n"


def linked_to_pages(text):
    """In the repository an entry links to its source, which a browser would download."""
    return LINK_TO_SOURCE.sub(r"{py:obj}`\g<name> <tidyresample.\g<name>>`", text)


def adapt_reference(app, page, source):
    if page == "docs/api":
        source[0] = linked_to_pages(source[0]) + toctree(f"reference/{name}" for name in groups())


def hide_constructor(app, kind, name, thing, options, signature, returns):
    """Functions make every public class, so its constructor's arguments are internal."""
    return ("", None) if kind == "class" and signature else None
