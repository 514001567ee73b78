"""This module holds what all downloads share: the user agent, retries on a busy server, and the cause of a failure."""

from collections.abc import Callable, Iterator
from time import sleep
from typing import TypeVar

from nullrow.errors import first_line
from nullrow.progress import note
from nullrow.version import __version__

USER_AGENT = f"nullrow/{__version__}"
TIMEOUT_SECONDS = 30
CERTIFICATE_ERROR = "CERTIFICATE_VERIFY_FAILED"
PAUSES = (1.0, 3.0, 9.0)
"""The seconds to wait before each retry, unless the server asks for more."""
_BUSY_STATUSES = (429, 502, 503, 504)
_LONGEST_PAUSE = 60.0
Result = TypeVar("Result")


def http_status(error: BaseException) -> int | None:
    """Return the HTTP status behind an error or one of its causes, or None if there is none."""
    for cause in _with_causes(error):
        response = getattr(cause, "response", None)
        if status := getattr(response, "status_code", None):
            return status
    return None


def with_retries(request: Callable[[], Result]) -> Result:
    """Return the result of a request. While the server says that it is busy, retry a few times with longer pauses."""
    for pause in PAUSES:
        try:
            return request()
        except Exception as error:  # Each client library raises classes of its own.
            if http_status(error) not in _BUSY_STATUSES:
                raise
            seconds = min(max(pause, _requested_pause(error)), _LONGEST_PAUSE)
            note(f"The server is busy (HTTP {http_status(error)}). Trying again in {seconds:g} s.")
            sleep(seconds)
    return request()


def _requested_pause(error: Exception) -> float:
    """Return the seconds that the server asked us to wait, or 0 if it gave no number."""
    response = getattr(error, "response", None)
    retry_after = getattr(response, "headers", {}).get("Retry-After", "")
    return float(retry_after) if retry_after.isdecimal() else 0


def cause_of(error: BaseException) -> str:
    """Return why a request failed, as a phrase that points to the fix."""
    chain = list(_with_causes(error))
    class_names = " ".join(type(each).__name__ for each in chain)
    if any(CERTIFICATE_ERROR in str(each) for each in chain):
        return (
            "the server's certificate could not be verified; behind a proxy that inspects traffic, set SSL_CERT_FILE "
            "and REQUESTS_CA_BUNDLE to your organisation's certificates"
        )
    if status := http_status(error):
        if status in _BUSY_STATUSES:
            return f"the server answered HTTP {status} each time"
        return f"the server answered HTTP {status}"
    if "OfflineMode" in class_names:
        return "HF_HUB_OFFLINE is set"
    if "Timeout" in class_names:
        return "the server did not answer in time"
    if "IncompleteRead" in class_names or "RemoteProtocolError" in class_names:
        return "the connection broke before the end"
    if "ConnectError" in class_names or "ConnectionError" in class_names:
        return "no connection"
    return first_line(error)[:160]


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error, then the error that caused it, and so on."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
