"""Int8 prediction on the CPU for a torch model: all of it on ONNX Runtime, or its linear layers."""

import torch
from torch import Tensor, nn

from metaqa.modeling.kernels import replace_layers
from metaqa.modeling.model import SpanModel
from metaqa.storage.exported import Exported, open_session
from metaqa.storage.pretrained import Pretrained


class Int8Linear(nn.Module):
    """A linear layer whose product runs in 8 bits, as in an int8 export."""

    def __init__(self, layer: nn.Linear) -> None:
        from metaqa.storage.onnx_graphs import linear_graph
        from metaqa.storage.quantising import quantise_graph

        super().__init__()
        graph = quantise_graph(linear_graph(layer.weight.detach().T.numpy()))
        self._session = open_session(graph.SerializeToString(), torch.get_num_threads())
        self.bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.detach()

    def forward(self, values: Tensor) -> Tensor:
        [product] = self._session.run(None, {"x": values.detach().flatten(0, -2).numpy()})
        return torch.from_numpy(product).add_(self.bias).view(*values.shape[:-1], -1)


def quantise(model: SpanModel) -> None:
    """Give the encoder's linear layers int8 weights, in place. The model can no longer train."""
    replace_layers(model.qa.base_model, nn.Linear, Int8Linear)


def as_int8(model: Pretrained) -> Pretrained | Exported:
    """An int8 export in memory. Architectures whose export is not tested stay in torch."""
    from metaqa.storage.onnx_graphs import reader_graph
    from metaqa.storage.quantising import quantise_graph

    if not model.network.packed:
        quantise(model.network)
        return model
    exact = reader_graph(model.network, model.settings.windows.window_tokens)
    graph, tokenizer = quantise_graph(exact).SerializeToString(), model.tokenizer.backend_tokenizer
    about = model.trained_on, model.heads, model.card
    return Exported(open_session(graph), tokenizer, model.settings, graph, *about)
