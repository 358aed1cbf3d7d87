"""Reads Chatbox backups with Python's zipfile, and checks that each has the safe form and agrees with its manifest.

Usage: python3 chatbox-zipfile.py FILE...
"""

import hashlib
import json
import struct
import sys
import zipfile
from typing import BinaryIO

LOCAL_HEADER = struct.Struct("<4s2xHH4xIIIHH")


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def check_form(file: BinaryIO, entries: list[zipfile.ZipInfo]) -> None:
    """Every local header has its CRC and sizes, and the entries follow each other from the first byte."""
    offset = 0
    for entry in entries:
        require(entry.header_offset == offset, f"{entry.filename} is out of order, or follows a gap")
        file.seek(offset)
        *fields, name_length, extra_length = LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size))
        expected = [b"PK\x03\x04", 0, entry.compress_type, entry.CRC, entry.compress_size, entry.file_size]
        require(fields == expected, f"the local header of {entry.filename} is not in the safe form")
        require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), f"{entry.filename}: wrong method")
        require(entry.filename.isascii() and not entry.is_dir(), f"{entry.filename} is not a plain ASCII name")
        offset += LOCAL_HEADER.size + name_length + extra_length + entry.compress_size


def check(path: str) -> int:
    with open(path, "rb") as file, zipfile.ZipFile(path) as archive:
        check_form(file, archive.infolist())
        *names, last = archive.namelist()
        require(last == "manifest.json", "the manifest is not the last entry")
        manifest = json.loads(archive.read(last))
        listed = [*manifest["data"].values(), *manifest["sessions"], *manifest["resources"]]
        require(sorted(names) == sorted(entry["path"] for entry in listed), "the manifest lists other entries")
        for entry in listed:
            content = archive.read(entry["path"])
            found = (len(content), hashlib.sha256(content).hexdigest())
            require(found == (entry["size"], entry["checksum"]["value"]), f"{entry['path']} has other content")
        return len(names) + 1


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        try:
            print(f"{argument}: {check(argument)} entries")
        except (ValueError, zipfile.BadZipFile) as error:
            sys.exit(f"{argument}: {error}")
