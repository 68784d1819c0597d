"""Tells schemathesis what an OpenAPI description cannot say."""

from typing import Any

import schemathesis
from schemathesis.openapi.checks import EnsureResourceAvailability, RejectedPositiveData

# Refusals of well-formed requests, for reasons that depend on what the server holds or that a schema cannot give.
REFUSALS = [
    "A rewind has to stop the run",
    "A side task has no side tasks",
    "cannot be a workspace",
    "cannot be used: it is",
    "`from` is later than `to`",
    "goes only with a denial",
    # JSON Schema counts 1.0 as an integer.
    "invalid type: floating point",
    "is a subagent",
    "is not the nextCursor",
    "not_a_subagent",
    # A tool also takes its arguments' synonyms, so its schema does not forbid other names.
    "there is no argument",
    "There is no such model",
    "unknown_agent_type",
]


@schemathesis.hook
def filter_failure(
    context: schemathesis.HookContext, failure: Exception, case: schemathesis.Case, response: schemathesis.Response
) -> bool:
    if isinstance(failure, EnsureResourceAvailability):
        # What a tool does not find is the task or child in its body, and not the session in its path.
        return response.json().get("reason") != "not_found"
    return not (isinstance(failure, RejectedPositiveData) and any(words in response.text for words in REFUSALS))


@schemathesis.hook
def before_load_schema(context: schemathesis.HookContext, raw_schema: dict[str, Any]) -> None:
    """Leaves keys out: generated ones repeat, and get the reply to an earlier request, whatever their own body."""
    for path in raw_schema["paths"].values():
        for operation in path.values():
            parameters = operation.get("parameters", [])
            parameters[:] = [each for each in parameters if each["name"] != "Idempotency-Key"]
