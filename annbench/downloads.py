"""Fetching a file into the cache, once."""

import re
import sys
import time
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from annbench._util.cache import cache_folder, cache_root
from annbench.errors import InputError

SILENCE_SECONDS = 30
PAUSES = 1.0, 4.0
"""Seconds before each further try."""
# ann-benchmarks.com turns away the default agent of HTTP libraries.
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; annbench)"}


def download(url: str, folder: str, sha256: str | None = None) -> Path:
    """The cached copy of `url`. Only a whole file with the right checksum enters the cache."""
    name = PurePosixPath(urlsplit(url).path).name
    cached = cache_root() / "datasets" / folder / name
    if cached.is_file() and not _is_web_page(cached):
        return cached

    import pooch
    import requests

    pooch.get_logger().setLevel("WARNING")
    target = cache_folder("datasets", folder)
    cached.unlink(missing_ok=True)
    for pause in (*PAUSES, None):
        try:
            return Path(pooch.retrieve(url, sha256, name, target, downloader=_fetch))
        except (OSError, ValueError) as error:
            status = getattr(getattr(error, "response", None), "status_code", 500)
            if pause is None or not isinstance(error, requests.RequestException) or status < 429:
                advice = f"fetch it another way and save it as {cached}"
                raise InputError(f"cannot download {url}: {_cause(error)}; {advice}") from error
            print(f"Trying again in {pause:g} s: {_cause(error)}", file=sys.stderr)
            time.sleep(pause)
    raise AssertionError


def _fetch(url: str, path: str, _: object) -> None:
    import requests
    from tqdm import tqdm

    with requests.get(url, headers=HEADERS, stream=True, timeout=SILENCE_SECONDS) as response:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        amount = tqdm.format_sizeof(size, "B") if size else "size unknown"
        print(f"Downloading {url} ({amount})", file=sys.stderr)
        with (
            Path(path).open("wb") as file,
            tqdm(total=size, unit="B", unit_scale=True, disable=None) as bar,
        ):
            for piece in response.iter_content(2**20):
                bar.update(file.write(piece))
    if _is_web_page(Path(path), PurePosixPath(urlsplit(url).path).suffix):
        raise OSError("the server sent a page that is not the file")


def _is_web_page(path: Path, suffix: str | None = None) -> bool:
    """Servers and proxies send their errors with status 200 too."""
    suffix = (path.suffix if suffix is None else suffix).lower()
    if suffix in (".hdf5", ".h5"):
        import h5py

        return not h5py.is_hdf5(path)
    with path.open("rb") as file:
        page = re.match(rb"(?i)\W*<(!doctype html|html|head|\?xml[^>]*>\s*<error)", file.read(200))
    return bool(page) and suffix not in (".html", ".htm", ".xml")


def _cause(error: Exception) -> str:
    import requests

    match error:
        case requests.HTTPError(response=requests.Response(status_code=status)):
            return f"the server answered {status}"
        case requests.exceptions.ChunkedEncodingError():
            return "the transfer was cut short"
        case requests.exceptions.SSLError():
            return "the secure connection failed"
        case requests.ConnectionError() | requests.Timeout():
            return "the server cannot be reached"
        case OSError():
            return str(error)
        case _:
            return "its checksum is not the published one"
