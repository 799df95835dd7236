"""Fetching a file into the cache, once."""

import sys
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from annbench._util.cache import cache_folder, cache_root
from annbench.errors import InputError

SILENCE_SECONDS = 30
# ann-benchmarks.com turns away the default agent of HTTP libraries.
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; annbench)"}


def download(url: str, folder: str, sha256: str | None = None) -> Path:
    """The cached copy of `url`. Only a whole file with the right checksum enters the cache."""
    name = PurePosixPath(urlsplit(url).path).name
    cached = cache_root() / "datasets" / folder / name
    if cached.is_file():
        return cached

    import pooch

    pooch.get_logger().setLevel("WARNING")
    print(f"Downloading {url}", file=sys.stderr)
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(), chunk_size=2**20, timeout=SILENCE_SECONDS, headers=HEADERS
    )
    target = cache_folder("datasets", folder)
    try:
        return Path(pooch.retrieve(url, sha256, name, target, downloader=downloader))
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot download {url}: {_cause(error)}; fetch it another way and save it as {cached}"
        ) from error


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
