"""Opening models to answer with, and giving each its back end. An export needs no torch."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from metaqa.errors import UserError, option
from metaqa.evaluation.abstention import UNFITTED_THRESHOLD
from metaqa.extras import naming_extras
from metaqa.inference.abstaining import knows_how_to_abstain
from metaqa.inference.backends.base import Backend
from metaqa.inference.backends.onnx_runtime import OnnxBackend
from metaqa.inference.pipeline import Pipeline, SpanFinder
from metaqa.settings import Decoder, Precision
from metaqa.storage.exported import Exported
from metaqa.storage.model_files import is_export

if TYPE_CHECKING:
    from metaqa.modeling.hardware import Hardware
    from metaqa.storage.pretrained import Pretrained


def load_models(
    names: Sequence[str | Path], device: str, precision: Precision, int8: bool, trust_code: bool
) -> tuple[Sequence[Pretrained | Exported], Hardware | None]:
    """The models, ready to answer, and the hardware that they are on; exports have none."""
    if exports := [name for name in names if is_export(name)]:
        if len(exports) < len(names):
            raise UserError(f"{exports[0]}: an ONNX export joins an ensemble of exports only")
        if device not in ("auto", "cpu") or precision not in ("auto", "fp32") or int8:
            raise UserError(
                f"{exports[0]}: an ONNX export runs on the CPU, as it was exported; drop "
                f"{option('device')}, {option('precision')} and {option('int8')}"
            )
        return [Exported.load(Path(name).expanduser()) for name in names], None

    with naming_extras(f"{names[0]}: a model that is not an export"):
        from metaqa.inference.backends.int8 import as_int8
        from metaqa.modeling.hardware import Hardware
        from metaqa.storage.pretrained import Pretrained

    hardware = Hardware.choose("cpu" if int8 and device == "auto" else device, precision)
    if int8 and (hardware.device.type, hardware.precision) != ("cpu", "fp32"):
        raise UserError(
            f"int8 runs on the CPU in place of a {option('precision')}; drop one of them"
        )
    models = [ready_to_answer(Pretrained.load(n, trust_code=trust_code), hardware) for n in names]
    for model in models if int8 else ():
        model.changes.refuse("run in int8")
    return [as_int8(model) if int8 else model for model in models], hardware


def build_pipeline(
    models: Sequence[Pretrained | Exported],
    hardware: Hardware | None,
    decoder: Decoder = "exact",
    batch_size: int | None = None,
) -> Pipeline:
    return Pipeline.of(
        [
            SpanFinder(
                m.windower(), _backend(m, hardware, batch_size), m.settings, decoder, m.heads
            )
            for m in models
        ]
    )


def ready_to_answer(model: Pretrained, hardware: Hardware) -> Pretrained:
    """On the device. If metaqa saved no threshold for it, it abstains if it was trained to."""
    model.network.to(hardware.device)
    if model.is_foreign and knows_how_to_abstain(build_pipeline([model], hardware)):
        model.settings = replace(model.settings, abstain_above=UNFITTED_THRESHOLD)
    return model


def _backend(
    model: Pretrained | Exported, hardware: Hardware | None, batch_size: int | None
) -> Backend:
    if isinstance(model, Exported):
        return OnnxBackend(model)
    from metaqa.inference.backends.pytorch import TorchBackend

    assert hardware
    return TorchBackend(model.network, hardware, batch_size)
