"""Saves the small records that outlast a step. After a kill or a power cut, each is whole: old or new."""

import json
from pathlib import Path

from app.disk import sync


def save_text(file: Path, text: str) -> None:
    draft = file.with_suffix(".draft")
    draft.write_text(text)
    sync(draft)
    draft.replace(file)


def save_json(file: Path, value: object) -> None:
    save_text(file, json.dumps(value))
