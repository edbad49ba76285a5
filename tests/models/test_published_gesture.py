import numpy as np
import pytest
import torch

from stirwave.inference.metadata import ModelInfo, TrainingData
from stirwave_models.export import export_onnx
from stirwave_models.gesture import published_networks as published


def shapes(network):
    return [tuple(p.shape) for name, p in network.named_parameters() if "weight" in name]


def test_the_layers_are_the_published_ones():
    trunk = [(16, 1, 3, 6), (128, 16 * 2 * 58), (64, 128), (192, 64), (192, 64)]
    assert shapes(published.build("cnn-gru", 6, 20, 6)) == [*trunk, (6, 64)]
    heads = [(64, 64), (32, 64), (6, 32), (64, 64), (32, 64), (5, 32)]
    assert shapes(published.build("adversarial", 6, 20, 6, 5)) == trunk + heads
    cnn = [(16, 1, 5, 3, 6), (256, 16 * 8 * 2 * 58), (128, 256), (6, 128)]
    assert shapes(published.build("cnn", 6, 20, 6)) == cnn


@pytest.mark.parametrize("arch", published.ARCHITECTURES)
@pytest.mark.parametrize("links", [1, 3, 5])
def test_each_exports_for_any_links_and_ignores_a_frames_scale(arch, links):
    clips = np.random.default_rng(0).random((1, 9, links, 121), np.float32)
    clips[:, :2] = 0
    info = ModelInfo(task="gesture", arch=arch, data=TrainingData(origin="simulated"))
    model = export_onnx(published.build(arch, links, 9, 4, 2), info, {"clips": clips}, ["logits"])
    louder = clips * np.arange(1, 10, dtype=np.float32)[:, None, None]
    assert model.run(clips)[0].shape == (1, 4)
    np.testing.assert_allclose(model.run(louder)[0], model.run(clips)[0], atol=1e-4)


def test_the_domain_head_learns_while_the_layers_below_it_unlearn():
    torch.manual_seed(0)
    network = published.build("adversarial", 1, 5, 2, 2).eval()
    clips, labels = torch.rand(4, 5, 1, 121), torch.tensor([0, 1, 0, 1])
    watched = [network.memory.weight_ih_l0, network.domain_head[0].weight]
    entropy = torch.nn.functional.cross_entropy
    trunk, head = torch.autograd.grad(published.loss(network, clips, labels, 1 - labels), watched)
    (for_gesture,) = torch.autograd.grad(entropy(network(clips), labels), watched[:1])
    plain = entropy(network.domain_head(network.features(clips)), 1 - labels)
    for_domain, plain_head = torch.autograd.grad(plain, watched)
    assert torch.allclose(head, plain_head)
    assert torch.allclose(trunk, for_gesture - published.DOMAIN_WEIGHT * for_domain, atol=1e-7)
