"""Downloads from a Hugging Face hub: resumable, and checked against the hub's checksum.

`huggingface_hub` supplies the address, the token and the proxies. The transfer is ours, because the library's own
throws a partial file away when its process ends.
"""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from json import JSONDecodeError
from pathlib import Path
from typing import BinaryIO

import httpx2
from huggingface_hub import HfApi, constants, get_hf_file_metadata, get_session, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from watchbill.base.errors import UsageError, WatchbillError

constants.HF_HUB_DISABLE_TELEMETRY = True

_RETRY_PAUSES = (0.2, 1.0, 3.0)


class HubRefusalError(WatchbillError):
    """The hub answered, and will not give this repository or file. It may still give another."""


@dataclass(frozen=True)
class HubFile:
    repo: str
    name: str
    url: str
    size: int
    checksum: str
    """SHA-256 for a large file, and git's blob id for a small one."""


@dataclass(frozen=True)
class HubRepo:
    name: str
    commit: str
    files: list[str]

    def file(self, name: str) -> HubFile:
        url = hf_hub_url(self.name, name, revision=self.commit)
        with _explained(self.name):
            found = get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        if found.size is None or not found.etag or not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", found.etag):
            raise WatchbillError(f"The hub gives no size or checksum for {name} of {self.name}.", "Check HF_ENDPOINT.")
        return HubFile(self.name, name, url, found.size, found.etag)


def find_repo(name: str, revision: str | None = None) -> HubRepo:
    """The repository at one commit, so that its files belong together even if it changes meanwhile."""
    with _explained(name):
        info = HfApi().model_info(name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    return HubRepo(name, info.sha or revision or "main", [file.rfilename for file in info.siblings or []])


def download(file: HubFile, target: Path, on_bytes: Callable[[int], None]) -> None:
    """Fetch what is missing of the file. `target` exists only once it is whole and checked.

    `on_bytes` hears how much of the file is on disk, and may raise to stop. One caller at a time for each target.
    """
    if target.exists():
        on_bytes(file.size)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{file.checksum}.part")
    for _ in range(2 if partial.exists() else 1):  # What a power cut left may be wrong, and then we start afresh.
        with partial.open("ab") as out, _explained(file.repo):
            _fetch_patiently(file, out, on_bytes)
            out.flush()
            os.fsync(out.fileno())
        if _checksum(partial, file) == file.checksum:
            partial.replace(target)
            return
        partial.unlink()
    cause = f"{file.name} of {file.repo} arrived damaged: its checksum is not the hub's."
    raise WatchbillError(cause, "It was thrown away; try again.")


def _fetch_patiently(file: HubFile, out: BinaryIO, on_bytes: Callable[[int], None]) -> None:
    """Give up only after several tries in a row that brought nothing."""
    pauses = iter(_RETRY_PAUSES)
    furthest = out.tell()
    while out.tell() < file.size:
        try:
            _fetch_rest(file, out, on_bytes)
        except (httpx2.TransportError, HfHubHTTPError) as error:
            if out.tell() > furthest:
                furthest, pauses = out.tell(), iter(_RETRY_PAUSES)
            if _is_refusal(error) or (pause := next(pauses, None)) is None:
                raise
            time.sleep(pause)


def _fetch_rest(file: HubFile, out: BinaryIO, on_bytes: Callable[[int], None]) -> None:
    headers = build_hf_headers() | {"Range": f"bytes={out.tell()}-", "Accept-Encoding": "identity"}
    with get_session().stream("GET", file.url, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT) as response:
        hf_raise_for_status(response)
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:
            out.seek(0)
            out.truncate()
        for chunk in response.iter_bytes():
            out.write(chunk)
            on_bytes(min(out.tell(), file.size))
            if out.tell() > file.size:
                return  # The checksum will refuse it, before it fills the disk.
    if out.tell() < file.size:
        raise httpx2.ReadError(f"{file.name} ended early")


def _checksum(path: Path, file: HubFile) -> str:
    digest = hashlib.sha256() if len(file.checksum) == 64 else hashlib.sha1(b"blob %d\0" % file.size)
    with path.open("rb") as data:
        return hashlib.file_digest(data, lambda: digest).hexdigest()


def _is_refusal(error: Exception) -> bool:
    """Whether asking again would be in vain."""
    status = error.response.status_code if isinstance(error, HfHubHTTPError) else HTTPStatus.SERVICE_UNAVAILABLE
    return status < HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.TOO_MANY_REQUESTS


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except HFValidationError as error:
        raise UsageError(f"{repo!r} is not a name on the hub.", "Write it as owner/name.") from error
    except OfflineModeIsEnabled as error:
        raise WatchbillError(f"Cannot fetch {repo} while HF_HUB_OFFLINE is set.", "Unset it.") from error
    except HfHubHTTPError as error:
        status = error.response.status_code
        if not _is_refusal(error):
            advice = "Try again in five minutes. With HF_TOKEN set, the hub allows more requests."
            raise WatchbillError(f"The hub cannot serve {repo} now (HTTP {status}).", advice) from error
        raise HubRefusalError(
            f"The hub refused {repo} (HTTP {status} {error.response.reason_phrase}).",
            "Check the name. For a private or gated model, accept its terms on the hub and set HF_TOKEN.",
        ) from error
    except (JSONDecodeError, UnicodeDecodeError) as error:
        raise WatchbillError(
            f"{constants.ENDPOINT} did not answer as a model hub does.",
            "Check HF_ENDPOINT and any proxy or login page.",
        ) from error
    except httpx2.HTTPError as error:
        raise WatchbillError(
            f"Fetching {repo} from {constants.ENDPOINT} failed: {str(error).rstrip('.') or type(error).__name__}.",
            "Check the network and any proxy, then try again: a download goes on where it stopped.",
        ) from error
