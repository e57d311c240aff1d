"""Reads and writes JSON as the program does."""

import gzip
import io
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

FREE_BYTES = 8 << 20
MOST_EXPANSION = 100


def unzipped(data: bytes) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    most_bytes = FREE_BYTES + MOST_EXPANSION * len(data)
    try:
        text = gzip.GzipFile(fileobj=io.BytesIO(data)).read(most_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"its gzip data is damaged ({error})") from error
    if len(text) > most_bytes:
        raise ValueError(f"it unzips to more than {MOST_EXPANSION} times its size")
    return text


def number_from(text: str) -> int | float:
    """Parses a JSON number. A whole number becomes an int, even if written as `1.0` or `1e3`."""
    real = float(text)
    is_whole = 1 <= abs(real) <= 2**64 and Decimal(text) % 1 == 0
    return int(Decimal(text)) if is_whole else 0 if real == 0 else real


def object_from(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if members.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} has two different values")
    return members


def read_json(path: Path, parse_real: Callable[[str], int | float] = number_from) -> object:
    """Reads a JSON file, which may be gzipped. Raises a ValueError that says what is wrong."""
    return parse_json(unzipped(path.read_bytes()), parse_real)


def parse_json(text: bytes, parse_real: Callable[[str], int | float] = number_from) -> object:
    try:
        return json.loads(text, parse_float=parse_real, object_pairs_hook=object_from)
    except RecursionError as error:
        raise ValueError("it is nested too deep") from error


def as_list(value: object) -> list[Any]:
    if not isinstance(value, Sequence):
        raise TypeError(f"a {type(value).__name__} cannot be written as JSON")
    return list(value)


def write_json(path: Path, document: object) -> None:
    """Replaces an earlier file in one step. A pipe or a device is written in place."""
    text = json.dumps(document, default=as_list)
    if path.exists() and not path.is_file():
        path.write_text(text)
        return
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder) / target.name
        with draft.open("w") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
