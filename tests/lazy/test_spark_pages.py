"""The blocks of the manual that need Java, which `refresh` leaves alone, show what they give."""

import pytest
import refresh

PAGES = [page for page in refresh.PAGES if "<!-- spark -->\n" in page.read_text("utf-8")]


@pytest.mark.spark
@pytest.mark.usefixtures("spark")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_spark_outputs_are_current(page):
    names = {}
    with refresh.display_options():
        for block in refresh.BLOCK.finditer(page.read_text("utf-8")):
            output = refresh.printed(block["code"], names)
            if block["mark"] == "spark":
                assert block[0] == f"{block['source']}\n```text\n{output}```\n"
