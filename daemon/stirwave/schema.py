"""The base of everything that is read from a user's file or sent to a user's program."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def describe_problem(error: ValidationError) -> str:
    """The first problem in one line, such as `links[2].rate_hz: Input should be ...`."""
    problem = error.errors(include_input=False)[0]
    steps = (f"[{key + 1}]" if isinstance(key, int) else f".{key:.80}" for key in problem["loc"])
    place = "".join(steps).lstrip(".")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        message = "unknown key"
    elif problem["type"] == "too_long":
        message = f"there can be at most {problem['ctx']['max_length']}"
    return f"{place}: {message}" if place else message
