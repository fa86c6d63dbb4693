"""Sphinx settings. From the project's root: sphinx-build -W -c docs . build/manual"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # for name_links and name_pages

project = "tidyresample"
include_patterns = ["index.md", "CHANGELOG.md", "docs/*.md", "docs/reference/*", "vignettes/*.md"]
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "name_links",
    "name_pages",
]
html_theme = "furo"
html_title = project
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
html_copy_source = False
html_show_copyright = False
add_module_names = False
default_role = "literal"
toc_object_entries_show_parents = "hide"
myst_heading_anchors = 3
autodoc_typehints = "none"
napoleon_use_param = False
napoleon_use_rtype = False
