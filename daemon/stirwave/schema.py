"""The base of everything that is read from a user's file or sent to a user's program."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def describe_problem(error: ValidationError) -> str:
    """The first problem in one line, such as `links[2].rate_hz: Input should be ...`."""
    problem = error.errors(include_input=False)[0]
    steps = (f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in problem["loc"])
    place = "".join(steps).lstrip(".")
    unknown = problem["type"] == "extra_forbidden"
    message = "unknown key" if unknown else problem["msg"].removeprefix("Value error, ")
    return f"{place}: {message}" if place else message
