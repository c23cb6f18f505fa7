"""Reading a page of HTML as a tree, and running it in a browser."""

import os
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import pytest


class _Reader(HTMLParser):
    def __init__(self):
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.builder.start(tag, dict(attributes))
        if tag in ("meta", "input", "br", "img"):
            self.builder.end(tag)

    def handle_endtag(self, tag):
        assert self.builder.end(tag).tag == tag

    def handle_data(self, data):
        self.builder.data(data)


class Page:
    def __init__(self, html):
        reader = _Reader()
        reader.feed(html if isinstance(html, str) else html.read_text("utf-8"))
        self.root = reader.builder.close()

    def __getitem__(self, id):
        return self.root.find(f".//*[@id='{id}']")

    def all(self, path):
        return self.root.findall(f".//{path}")

    def text(self, id):
        return words(self[id])

    def table(self, path):
        """The rows of a table, each by its column's title."""
        header, *rows = ([*map(words, row)] for row in self.all(path)[0].iter("tr"))
        return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def words(element):
    return " ".join("".join(element.itertext()).split())


def in_browser(path, folder):
    """The page after Chromium has run its scripts."""
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium or google-chrome on the PATH")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--dump-dom"]
    flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # without it, Chromium will not start as root
    command = [program, *flags, f"--user-data-dir={folder / 'profile'}", path.as_uri()]
    done = subprocess.run(command, capture_output=True, check=True, timeout=120, encoding="utf-8")
    return Page(done.stdout)


def save_files(page, folder):
    """Save the files that a report's command needs."""
    for file in page.all("pre[@class='file']"):
        (folder / file.get("title")).write_text(file.text)
