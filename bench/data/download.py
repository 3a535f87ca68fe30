"""Downloads one file, whole or not at all."""

import http.client
import urllib.request
from pathlib import Path

from rich.filesize import decimal

from bench.data.progress import bars
from bench.errors import InputError

LARGEST = 16 * 10**9
_TIMEOUT = 60
_CHUNK = 2**20


def download(address: str, path: Path) -> None:
    try:
        request = urllib.request.Request(address, headers={"User-Agent": "zslbench"})
        with (
            urllib.request.urlopen(request, timeout=_TIMEOUT) as response,
            path.open("wb") as file,
            bars(in_bytes=True) as progress,
        ):
            size = response.length
            task = progress.add_task(address.rpartition("/")[2], total=size)
            while chunk := response.read(_CHUNK):
                file.write(chunk)
                progress.advance(task, len(chunk))
                if max(size or 0, file.tell()) > LARGEST:
                    raise ValueError(f"it is over {decimal(LARGEST)}, far more than any of the archives")
            if size and file.tell() < size:
                raise ValueError(f"the connection closed after {decimal(file.tell())} of {decimal(size)}")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(
            f"{address}: the download failed ({error}). Try again, or pass a mirror or a local zip as --from."
        ) from error
