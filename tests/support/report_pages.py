"""Helpers that inspect the page and the figures of a report."""

from collections import defaultdict
from html.parser import HTMLParser

from annot.report import page


def capture_figures(monkeypatch):
    """Return a list that collects the figures of later reports, which are then not rendered."""
    figures = []

    def capture_figure(figure, _file_format):
        figures.append(figure)
        return b"<svg/>"

    monkeypatch.setattr(page, "render_figure", capture_figure)
    return figures


class ReportPage(HTMLParser):
    """A parsed report.

    Attributes:
        html: The source of the page.
        tags: The names of all its elements.
        links: The values of all its `href` and `src` attributes.
        queries: The SQL of each figure and table, by its HTML id.
    """

    def __init__(self, path):
        super().__init__()
        self.html = path.read_text()
        self.tags, self.links = set(), []
        self._texts_by_id, self.queries = defaultdict(list), defaultdict(list)
        self._current_id, self._current_tag = "", ""
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        attributes, self._current_tag = dict(attributes), tag
        self.tags.add(tag)
        self.links += [value for key, value in attributes.items() if key.endswith(("href", "src"))]
        if tag in ("section", "figure", "div") and "id" in attributes:
            self._current_id = attributes["id"]

    def handle_endtag(self, tag):
        self._current_tag = ""

    def handle_data(self, data):
        if self._current_tag == "pre":
            self.queries[self._current_id.removeprefix("sql-")].append(data)
        elif data.strip() and self._current_tag != "style":
            self._texts_by_id[self._current_id].append(data.strip())

    @property
    def verdict(self):
        """The text at the top of the page."""
        return " ".join(self._texts_by_id["verdict"])

    @property
    def item_ids(self):
        """The HTML id of each figure and table, by its title."""
        return {
            texts[1]: html_id
            for html_id, texts in self._texts_by_id.items()
            if html_id in self.queries
        }

    def get_texts(self, title):
        """Return the text nodes of the figure or table with `title`."""
        return self._texts_by_id[self.item_ids[title]]

    def run_query(self, workspace, title, query_index=0):
        """Run in `workspace` the SQL that the page shows for the item with `title`."""
        return workspace.sql(self.queries[self.item_ids[title]][query_index])
