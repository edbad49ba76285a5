import pytest

from stirwave.errors import UserError
from stirwave.inference.model import Model
from stirwave.storage.models import load_model


@pytest.mark.parametrize("word", [b'"task"', b"Gemm"])
def test_a_byte_that_is_not_text_in_a_model_is_a_user_error(word):
    content = load_model("bundled:sen-published-125").content
    with pytest.raises(UserError, match="not a usable ONNX model"):
        Model(content.replace(word, word[:2] + b"\xff" + word[3:]), "m.onnx")
