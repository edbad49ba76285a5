"""The base of everything that is read from a user's file or sent to a user's program."""

import re

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

# pydantic speaks of Python's types, and the user has written TOML or JSON.
_PLAIN_WORDS = {
    "extra_forbidden": "unknown key",
    "missing": "must be given",
    "tuple_type": "must be a list: [a, b], or tables under [[double brackets]]",
    "model_type": "must be a table of keys",
    "dict_type": "must be a table of keys",
}


class Schema(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def matching(pattern: str, rule: str) -> AfterValidator:
    """For text that must match `pattern`. `rule` says so in words, as in "must be digits"."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


def describe_problem(error: ValidationError) -> str:
    """The first problem in one line, such as `links[2].rate_hz: Input should be ...`."""
    problems = error.errors(include_input=False)
    problem = problems[0]
    if problem["type"] == "missing":  # as a rule because it is misspelt
        problem = next((each for each in problems if each["type"] == "extra_forbidden"), problem)
    steps = (f"[{key + 1}]" if isinstance(key, int) else f".{key:.80}" for key in problem["loc"])
    place = "".join(steps).lstrip(".")
    message = _PLAIN_WORDS.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "too_long":
        message = f"there can be at most {problem['ctx']['max_length']}"
    return f"{place}: {message}" if place else message
