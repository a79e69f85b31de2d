import torch
from torch import nn

from metaqa.modeling.quantising import Int8Linear


def test_a_few_huge_tokens_and_features_do_not_blur_the_rest():
    torch.manual_seed(0)
    layer, values = nn.Linear(256, 64), torch.randn(1, 40, 256)
    ordinary = layer(values).std()
    values[:, 0] *= 50
    values[:, :, [3, 77]] *= 50
    with torch.no_grad():
        error = (Int8Linear(layer)(values) - layer(values))[:, 1:]
    assert 0 < error.std() < 0.03 * ordinary
