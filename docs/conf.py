"""The site that `make docs` builds. Its source is the repository's root, as GitHub's links are."""

project = "reelfeed"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

root_doc = "docs/index"
include_patterns = ["*.md", "docs/**.md"]
exclude_patterns = ["build", ".*"]
myst_heading_anchors = 4

default_role = "code"
python_maximum_signature_line_length = 88
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_mock_imports = ["gr00t", "jax", "lerobot", "lightning", "openpi", "pandas", "torch"]

html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False
