"""What all downloads share: our name, patience with a busy server, and the true cause of a failure."""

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
"""The seconds before each further attempt, unless the server asks for more."""
_BUSY = (429, 502, 503, 504)
_LONGEST_PAUSE = 60.0
Result = TypeVar("Result")


def http_status(error: BaseException) -> int | None:
    statuses = (getattr(getattr(each, "response", None), "status_code", None) for each in _with_causes(error))
    return next(filter(None, statuses), None)


def with_retries(request: Callable[[], Result]) -> Result:
    """Repeats a request while the server says that it is busy, with ever longer pauses."""
    for pause in PAUSES:
        try:
            return request()
        except Exception as error:  # Each client library raises classes of its own.
            if http_status(error) not in _BUSY:
                raise
            asked = getattr(getattr(error, "response", None), "headers", {}).get("Retry-After", "")
            seconds = min(max(pause, float(asked) if asked.isdecimal() else 0), _LONGEST_PAUSE)
            note(f"The server is busy (HTTP {http_status(error)}). Trying again in {seconds:g} s.")
            sleep(seconds)
    return request()


def cause_of(error: BaseException) -> str:
    """Why a request failed, in words that lead to the fix."""
    chain = list(_with_causes(error))
    kinds = " ".join(type(each).__name__ for each in chain)
    if any(CERTIFICATE_ERROR in str(each) for each in chain):
        return (
            "the server's certificate could not be verified; behind a proxy that inspects traffic, set SSL_CERT_FILE "
            "and REQUESTS_CA_BUNDLE to your organisation's certificates"
        )
    if status := http_status(error):
        return f"the server answered HTTP {status}" + (" each time" if status in _BUSY else "")
    if "OfflineMode" in kinds:
        return "HF_HUB_OFFLINE is set"
    if "Timeout" in kinds:
        return "the server did not answer in time"
    if "IncompleteRead" in kinds or "RemoteProtocolError" in kinds:
        return "the connection broke before the end"
    if "ConnectError" in kinds or "ConnectionError" in kinds:
        return "no connection"
    return first_line(error)[:160]


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
