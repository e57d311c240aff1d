"""Reads a plan that was written as HDF5, in the layout of docs/plan-format.md."""

import io
import itertools
import json
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, overload

SIGNATURE = b"\x89HDF\r\n"
FORMAT = "shardwright-plan-hdf5/1"
LONG_LISTS = ("operators", "losses", "tensors", "parameters", "edges")
CHUNK_LENGTH = 1024


class PackedList(Sequence[Any]):
    """A list that may have millions of entries. They are parsed as they are read."""

    def __init__(self, length: int, chunks: list[bytes]) -> None:
        self._length = length
        self._chunks = chunks
        self._latest: tuple[int, list[Any]] = (-1, [])

    def _chunk(self, number: int) -> list[Any]:
        latest = self._latest
        if latest[0] != number:
            latest = self._latest = (number, json.loads(zlib.decompress(self._chunks[number])))
        return latest[1]

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: int) -> Any: ...  # noqa: ANN401
    @overload
    def __getitem__(self, index: slice) -> list[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return [self[i] for i in range(self._length)[index]]
        number, place = divmod(range(self._length)[index], CHUNK_LENGTH)
        return self._chunk(number)[place]

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(map(self._chunk, range(len(self._chunks))))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | PackedList):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    __hash__ = None  # type: ignore[assignment]


def read_hdf5(data: bytes) -> dict[str, Any]:
    """Raises a ValueError that says what is wrong."""
    try:
        import h5py  # noqa: PLC0415
    except ImportError as error:
        raise ValueError("it is HDF5, which needs `pip install h5py`") from error
    try:
        with h5py.File(io.BytesIO(data)) as file:
            if (found := file.attrs["format"].decode()) != FORMAT:
                raise ValueError(f"its format is {found}, and not {FORMAT}")
            document: dict[str, Any] = json.loads(zlib.decompress(file["document"][:].tobytes()))
            for key in document.keys() & LONG_LISTS:
                packed, ends = file[key]["chunks"][:].tobytes(), file[key]["ends"][:].tolist()
                chunks = [packed[start:end] for start, end in itertools.pairwise([0, *ends])]
                for chunk in chunks:
                    zlib.decompress(chunk)  # Damage shows now, and not in the middle of a loop.
                document[key] = PackedList(int(file.attrs[key]), chunks)
    except (OSError, KeyError, RuntimeError, zlib.error) as error:
        raise ValueError(f"this HDF5 file is damaged or no plan ({error})") from error
    return document
