"""Files as streams of bytes or lines: plain, compressed, zipped, or standard input."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from nlplab.errors import UserError

STDIN = Path("-")
MAX_ROW_CHARACTERS = 16_000_000
COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_DAMAGE = (EOFError, OSError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowInvalid)


def shown(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def empty(path: Path) -> UserError:
    return UserError(f"{shown(path)} is empty. Check that it was saved or copied whole.")


def too_long(place: str) -> UserError:
    return UserError(f"{place}: over {MAX_ROW_CHARACTERS:,} characters, the limit for a row. Shorten or delete it.")


def existing(path: Path) -> Path:
    if path != STDIN and not path.exists():
        raise UserError(f"{path} does not exist. Check the path; the current folder is {Path.cwd()}.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file in it, or use data.dir for train, dev and test files.")
    return path


def inner_suffix(path: Path) -> str:
    """The suffix of the content: `.csv` for `train.CSV`, `train.csv.gz` and a zip that holds a CSV."""
    if path.suffix.lower() == ".zip":
        with open_bytes(path) as (_, suffix):
            return suffix
    return (Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """The uncompressed content, and the suffix of what is inside: `.csv` for `train.csv.zip`."""
    suffix = existing(path).suffix.lower()
    if {".tar", ".tgz", ".7z", ".rar"} & set(path.suffixes[-2:]):
        raise UserError(f"{path} is an archive. Unpack it and name a file from it.")
    try:
        with ExitStack() as opened:
            if path == STDIN:
                yield sys.stdin.buffer, ""
            elif suffix == ".zip":
                member = opened.enter_context(_only_member(opened.enter_context(zipfile.ZipFile(path)), path))
                yield member, PurePosixPath(member.name).suffix.lower()
            else:
                yield opened.enter_context(COMPRESSIONS.get(suffix, open)(path, "rb")), inner_suffix(path)
    except _DAMAGE as error:
        if getattr(error, "errno", None):  # the system's error; gzip, bz2 and Parquet raise theirs with no number
            raise
        reason = str(error).partition("\n")[0]
        raise UserError(f"{shown(path)} is cut short or damaged ({reason}). Download or copy it again.") from error
    except MemoryError as error:
        raise UserError(f"{shown(path)} unpacks to more than the memory holds. Save it as CSV.") from error


def _only_member(archive: zipfile.ZipFile, path: Path) -> IO[bytes]:
    files = [name for name in archive.namelist() if not name.endswith("/")]
    files = [name for name in files if not PurePosixPath(name).name.startswith(".")]  # macOS adds hidden ones
    if len(files) != 1:
        raise UserError(f"{path} holds {len(files)} files ({', '.join(files[:5])}). Unzip it and name one of them.")
    try:
        return archive.open(files[0])
    except RuntimeError as error:  # a password, or Windows' Deflate64
        raise UserError(f"Cannot open {path} ({error}). Unzip it and name the file.") from error


def decode_lines(
    stream: IO[bytes],
    path: Path,
    encoding: str | None,
    lone_cr_ends_line: bool = False,
    limit: int = MAX_ROW_CHARACTERS,
) -> Iterator[str]:
    """Lines with their endings, which are all LF. U+2028, form feeds and the like end no line.

    `encoding` is data.encoding, or None for a file that is UTF-8 whatever that says.
    """
    codec = codecs.lookup(encoding or "utf-8").name
    text = io.TextIOWrapper(
        stream, "utf-8-sig" if codec == "utf-8" else codec, newline=None if lone_cr_ends_line else "\n"
    )
    number = 0
    try:
        while line := text.readline(limit + 1):
            if len(line) > limit:
                raise too_long(f"{shown(path)}, line {number + 1}")
            if not number and "\0" in line[:4]:  # UTF-16 without a BOM can pass for UTF-8
                raise UnicodeError
            number += 1
            if number == 1 and not line.endswith("\n"):  # a file without any LF: CR is its line end
                yield from io.StringIO(line, newline=None)
            else:
                yield line[:-2] + "\n" if line.endswith("\r\n") else line
    except UnicodeError as error:
        ahead = error.object[: error.start].count(b"\n") if isinstance(error, UnicodeDecodeError) else 0
        remedy = {
            None: "Save the file as UTF-8.",
            "utf-8": "Save the file as UTF-8, or name its encoding: data.encoding=gb18030, utf-16, cp1252 or latin-1.",
        }.get(encoding and codec, "data.encoding holds for all data files of a command, so save them in one encoding.")
        raise UserError(f"{shown(path)}, line {number + 1 + ahead}: this is not {codec} text. {remedy}") from error
    finally:
        if not stream.closed:
            text.detach()  # or collecting the wrapper would close standard input


def read_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """A text file's lines, without their endings."""
    with open_bytes(path) as (stream, _):
        for line in decode_lines(stream, path, encoding):
            yield line.removesuffix("\n")
