"""Reads XQuAD, the paragraphs and questions, from a clone of google-deepmind/xquad."""

import json
from collections.abc import Iterator
from pathlib import Path

from sets import SELECTION, Record

IDS = [f"xquad-{language}" for language in SELECTION["search"]]


def records(clone: Path) -> Iterator[Record]:
    """A record for each selected language."""
    for id, language in zip(IDS, SELECTION["search"], strict=True):
        if (file := clone / f"xquad.{language}.json").is_file():
            yield {"id": id, **_documents_and_queries(json.loads(file.read_bytes())["data"])}


def _documents_and_queries(articles: list[Record]) -> Record:
    documents: list[Record] = []
    queries = []
    for paragraph in (p for article in articles for p in article["paragraphs"]):
        id = f"d{len(documents)}"
        documents.append({"id": id, "text": paragraph["context"]})
        for asked in paragraph["qas"]:
            answers = [answer["text"] for answer in asked["answers"]]
            queries.append({"query": asked["question"], "document": id, "answers": answers})
    return {"documents": documents, "queries": queries}
