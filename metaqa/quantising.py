"""Int8 prediction on the CPU."""

import warnings

from torch import nn

from metaqa.model import SpanModel


def quantise(model: SpanModel) -> None:
    """Give the encoder's linear layers int8 weights, in place. The model can no longer train."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch means to move this API to another package
        from torch.ao.quantization import per_channel_dynamic_qconfig, quantize_dynamic

        quantize_dynamic(
            model.qa.base_model, {nn.Linear: per_channel_dynamic_qconfig}, inplace=True
        )
