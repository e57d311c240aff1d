"""Builds a model of transformers from its config, and example inputs for it, without any data."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from shardwright._errors import InputError
from shardwright._json_file import read_json
from shardwright._solve import Model
from shardwright.torch._precision import convert

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_REMEDY = "build the module yourself, and give it to shardwright.torch.solve"


def _keys_of(config: Model) -> dict[str, Any]:
    if isinstance(config, Mapping):
        return dict(config)
    path = Path(config) / "config.json" if Path(config).is_dir() else Path(config)
    try:
        keys = read_json(path, parse_real=float)  # Transformers tells 1.0 from 1.
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}; give a model's config.json") from error
    if not isinstance(keys, dict):
        raise InputError(f"{path}: this is no JSON object; give a model's config.json")
    return keys


def _with_special_floats(value: Any) -> Any:  # noqa: ANN401
    """transformers saves an infinity as {"__float__": "Infinity"}."""
    if isinstance(value, list):
        return [_with_special_floats(one) for one in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"__float__"}:
        return float(value["__float__"])
    return {key: _with_special_floats(one) for key, one in value.items()}


def _untie_head(module: "PreTrainedModel") -> None:
    """Some classes tie their head whatever the config says, until they load different weights."""
    if (head := module.get_output_embeddings()) is not None:  # type: ignore[no-untyped-call]
        head.weight = nn.Parameter(torch.empty_like(head.weight))


def module_of(config: Model, dtype: torch.dtype | None) -> "PreTrainedModel":
    """The class that the config names, on the meta device. No code is loaded from elsewhere."""
    import transformers  # Only this function needs it installed.

    keys = _keys_of(config)
    names = keys.get("architectures")
    if not isinstance(names, list) or len(names) != 1:
        raise InputError('the config must name one class, as in "architectures": ["BertModel"]')
    module_class = getattr(transformers, str(names[0]), None)
    if module_class is None or not getattr(module_class, "config_class", None):
        raise InputError(
            f"transformers {transformers.__version__} has no model '{names[0]}'; {_REMEDY}"
        )
    try:
        settings = module_class.config_class.from_dict(_with_special_floats(keys))
        settings.use_cache = settings.get_text_config().use_cache = False
        with torch.device("meta"):
            module: PreTrainedModel = module_class(settings)
    except Exception as error:  # Each model raises its own kinds.
        raise InputError(f"{names[0]} cannot be built: {error}; correct the config") from error
    if keys.get("tie_word_embeddings") is False:
        _untie_head(module)
    convert(module, dtype or settings.dtype or torch.float32)
    return module


def _shapes_of(module: "PreTrainedModel") -> dict[str, list[str | int]]:
    """Each input's dimensions. The user gives the size of those that have a name."""
    config, name = module.config, module.main_input_name
    shapes: dict[str, list[str | int]]
    if name == "input_ids":
        shapes = {name: ["batch", "sequence"]}
    elif name == "pixel_values" and hasattr(config, "num_channels"):
        shapes = {name: ["batch", config.num_channels, "height", "width"]}
    elif name == "input_features" and hasattr(config, "num_mel_bins"):
        shapes = {name: ["batch", config.num_mel_bins, "frames"]}
    else:
        raise InputError(f"the shape of {type(module).__name__}'s '{name}' is unknown; {_REMEDY}")
    if config.is_encoder_decoder:
        shapes["decoder_input_ids"] = ["batch", "target"]
    return shapes


def inputs_for(module: "PreTrainedModel", dims: Mapping[str, int]) -> dict[str, Tensor]:
    shapes = _shapes_of(module)
    named = {size: None for shape in shapes.values() for size in shape if isinstance(size, str)}
    if dims.keys() != named.keys() or not all(type(n) is int and n > 0 for n in dims.values()):
        raise InputError(
            f"{type(module).__name__} needs `dims` with a positive whole number for each of "
            f"{', '.join(named)}, and got {dict(dims)}"
        )
    return {
        name: torch.empty(
            [dims[size] if isinstance(size, str) else size for size in shape],
            dtype=torch.int64 if name.endswith("_ids") else next(module.parameters()).dtype,
            device="meta",
        )
        for name, shape in shapes.items()
    }
