"""What must hold for any bytes given to a parser. `run.py` and the property tests share these."""

import gzip
import re
from contextlib import suppress
from pathlib import Path

from varselect import InputError, parse_dimacs, read_dimacs
from varselect.cnf import dimacs
from varselect.data.table import read_labels
from varselect.runtime.settings import read_yaml


def outcome(read, *args):
    try:
        return read(*args)
    except InputError as error:
        assert "\n" not in str(error), "a refusal is one line"
        return None


def plain_reading(text):
    """The clauses, for text that is plainly DIMACS, and else None."""
    lines = [line for line in text.split("\n") if not line.startswith("c")]
    header = re.fullmatch(r"p cnf \d{1,9} (\d{1,9})", lines[0], re.ASCII) if lines else None
    words = re.split(r"[ \t]+", " ".join(lines[1:]).strip(" \t"))
    if "\r" in text or not header or not all(re.fullmatch(r"-?[0-9]{1,9}", w) for w in words):
        return None
    clauses = [[]]
    for number in map(int, words):
        clauses[-1].append(number) if number else clauses.append([])
    return clauses[:-1] if not clauses[-1] and len(clauses) - 1 == int(header[1]) else None


def check_dimacs(content: bytes, folder: Path) -> None:
    text, usual = content.decode(errors="replace"), dimacs.BLOCK_CHARACTERS
    whole = outcome(parse_dimacs, text)
    dimacs.BLOCK_CHARACTERS = 16 + len(content) % 16
    try:
        in_blocks = outcome(parse_dimacs, text)
    finally:
        dimacs.BLOCK_CHARACTERS = usual
    found = whole and whole.clauses()
    assert found == (in_blocks and in_blocks.clauses()), "the block size changed the reading"
    assert plain_reading(text) in (None, found)


def check_file(content: bytes, folder: Path) -> None:
    """Decompression and decoding, ahead of the DIMACS parser."""
    (file := folder / "fuzzed.cnf").write_bytes(content)
    found = outcome(read_dimacs, file)
    with suppress(Exception):
        content = gzip.decompress(content)
    if content.startswith(b"p cnf") and (expected := plain_reading(content.decode("latin-1"))):
        assert found and found.clauses() == expected


def check_table(content: bytes, folder: Path) -> None:
    (file := folder / "fuzzed.csv").write_bytes(content)
    labels = outcome(read_labels, file, [folder / "a.cnf", folder / "b.cnf"]) or {}
    for label in (label for found in labels.values() for label in found):
        assert 0 not in label.cube and max(map(abs, [label.variable, *label.cube])) < 2**31


def check_yaml(content: bytes, folder: Path) -> None:
    (file := folder / "fuzzed.yaml").write_bytes(content)
    assert isinstance(outcome(read_yaml, file), dict | None)


CNF = b"c a note\np cnf 3 2\n1 -2 0\n2\t3 0\n"
TARGETS = {
    "dimacs": (check_dimacs, [CNF, CNF + b"%\n0\n", "\u22121 2 0 c x\r\nx1 0\x1a".encode()]),
    "file": (check_file, [CNF, gzip.compress(CNF[9:], mtime=0), CNF.decode().encode("utf-16")]),
    "table": (check_table, [b'file,variable,cube\na.cnf,3,"1 -2"\n', b"File;Variable\nb.cnf;2.0"]),
    "yaml": (check_yaml, [b"a: &x [1, 2e-3]\nb: {c: *x, d: !!int 3}\ne: 2020-01-02\n"]),
}
