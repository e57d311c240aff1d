"""Each family of config.json has the weights and the arithmetic of its module in transformers."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from collections import OrderedDict
from pathlib import Path

import torch
import transformers

INSTALLED = Path(sys.executable).with_name("shardwright")
PROGRAM = os.path.abspath(os.environ.get("SHARDWRIGHT_PROGRAM") or INSTALLED)
IS_LONG = os.environ.get("SHARDWRIGHT_LONG_TESTS") == "1"
SHORT_RUN = {"falcon", "gemma4_text", "qwen3_next"}
SEQUENCE = 1000
WINDOW = {"sliding_window": 300}
SPARSE = {"index_topk": 300}
GEMMA_4 = {"hidden_size_per_layer_input": 0, **WINDOW}
GEMMA_4_EXPERTS = {"num_experts": 8, "top_k_experts": 2, "moe_intermediate_size": 64}
GEMMA_4_HEADS = {"attention_k_eq_v": True, "num_global_key_value_heads": 2}
GEMMA_4_SHARING = {"num_hidden_layers": 9, "num_kv_shared_layers": 3, "use_double_wide_mlp": True}
NEW_FALCON = {"new_decoder_architecture": True, "num_attention_heads": 8, "num_kv_heads": 2}
HYBRID = {"hybrid_override_pattern": "ME*-M"}

# For each family, what its cases change. All else is left to the defaults, which are thus compared.
CASES = {
    "bloom": [{}, {"apply_residual_connection_post_layernorm": True}],
    "cohere": [{}, {"use_qk_norm": True, "num_key_value_heads": 8, "attention_bias": True}],
    "cohere2": [WINDOW],
    "dbrx": [
        {
            "attn_config": {"kv_n_heads": 4, "rope_theta": 1e4, "clip_qkv": 8.0},
            "ffn_config": {"moe_top_k": 2},
        }
    ],
    "deepseek_v2": [{"num_experts_per_tok": 6}],
    "deepseek_v3": [{}],
    "deepseek_v32": [SPARSE],
    "falcon": [
        {},
        NEW_FALCON,
        {**NEW_FALCON, "num_ln_in_parallel_attn": 1},
        {"multi_query": False, "parallel_attn": False, "alibi": True, "bias": True},
    ],
    "gemma": [{}],
    "gemma2": [WINDOW],
    "gemma3_text": [WINDOW],
    "gemma4_text": [
        GEMMA_4,
        {**GEMMA_4, **GEMMA_4_EXPERTS, **GEMMA_4_HEADS, "enable_moe_block": True},
        {**WINDOW, **GEMMA_4_SHARING},
    ],
    "glm4_moe": [{"head_dim": 128}, {"head_dim": 64, "use_qk_norm": True, "attention_bias": True}],
    "glm_moe_dsa": [
        SPARSE,
        {**SPARSE, "index_topk_freq": 3},
        {**SPARSE, "index_topk_pattern": "FSSFSFS"},
    ],
    "gpt2": [{}],
    "gpt_neox": [{}, {"use_parallel_residual": False, "attention_bias": False}],
    "gpt_oss": [{}],
    "granite": [{}, {"residual_multiplier": 0.2, "logits_scaling": 8.0, "mlp_bias": True}],
    "jamba": [{}, {"num_experts": 1, "mamba_proj_bias": True, "mamba_conv_bias": False}],
    "llama": [{}],
    "llama4_text": [{"attention_chunk_size": 300}, {"interleave_moe_layer_step": 2}],
    "mamba2": [{}, {"n_groups": 1, "use_bias": True}],
    "minimax_m2": [{}],
    "mistral": [WINDOW],
    "mixtral": [{}],
    "mpt": [{}],
    "nemotron": [{"num_key_value_heads": 8}],
    "nemotron_h": [HYBRID, {**HYBRID, "moe_latent_size": 256, "mlp_bias": True}],
    "olmo2": [{"num_key_value_heads": 8}],
    "olmo3": [WINDOW],
    "olmoe": [{}],
    "opt": [
        {},
        {"do_layer_norm_before": False, "word_embed_proj_dim": 512, "enable_bias": False},
        {"layer_norm_elementwise_affine": False},
    ],
    "phi3": [{}, {"num_key_value_heads": 8, **WINDOW}],
    "qwen2": [{}],
    "qwen2_5_vl_text": [{}],
    "qwen2_moe": [{}],
    "qwen3": [{}],
    "qwen3_5_moe_text": [{}],
    "qwen3_5_text": [{}],
    "qwen3_moe": [{}],
    "qwen3_next": [{}, {"mlp_only_layers": [1], "full_attention_interval": 2}],
    "qwen3_vl_text": [{}],
    "smollm3": [{}, {"use_sliding_window": True, **WINDOW}],
    "starcoder2": [{}, {"use_bias": False, **WINDOW}],
}


def run_solve(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(text)
        options = f"--dim batch=1,sequence={SEQUENCE} --mesh data=1 --memory 1000GiB --threads 1"
        command = [PROGRAM, "solve", ".", "--phase", "inference", "-o", "plan", *options.split()]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        plan = json.loads(Path(folder, "plan").read_text()) if run.returncode == 0 else None
        return plan, run.stderr


def text_of(family, changes):
    """A config.json that gives no more than it must."""
    width = transformers.AutoConfig.for_model(family).hidden_size
    keys = {"hidden_size": width, "num_hidden_layers": 7, **changes}
    return json.dumps({"model_type": family, **keys})


def module_of(config):
    """A text model that has no class with a head is given one."""
    kernels = {"attn_implementation": "eager"}
    with torch.device("meta"):
        if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            return transformers.AutoModelForCausalLM.from_config(config, **kernels)
        model = transformers.AutoModel.from_config(config, **kernels)
        head = torch.nn.Linear(config.hidden_size, config.vocab_size, bias=False)
    model.register_forward_hook(lambda _, __, result: result.last_hidden_state)
    return torch.nn.Sequential(OrderedDict(model=model, lm_head=head))


def weights_of(config):
    """The shapes by name."""
    module = module_of(config)
    weights = {name: weight.shape for name, weight in module.named_parameters()}
    for name, shape in weights.items():
        if ".experts.mlp." in name:  # DBRX merges the experts with their hidden units.
            count = config.ffn_config.moe_num_experts
            weights[name] = torch.Size([count, shape[0] // count, shape[1]])
    return weights


def multiplications_by_weights(config, weights):
    """For one token."""
    total = 0 if "lm_head.weight" in weights else next(iter(weights.values())).numel()
    for name, shape in weights.items():
        if len(shape) < 2 or re.search(r"embed|wte|wpe|A_log|_norm.weight|bias", name):
            continue
        if ".experts." in name:
            chosen = getattr(config, "top_k_experts", 0) or getattr(
                config, "num_experts_per_tok", 0
            )
            total += shape[1:].numel() * (chosen or config.ffn_config.moe_top_k)
        else:
            total += shape.numel()
    return total


def attended_pairs(config, layer):
    types = getattr(config, "layer_types", None)
    kind = types[layer] if types else "sliding_attention"
    if kind == "chunked_attention":
        return sum(query % config.attention_chunk_size + 1 for query in range(SEQUENCE))
    key = {"sliding_attention": "sliding_window", "indexed_attention": "index_topk"}.get(kind, "")
    most = getattr(config, key, None) or SEQUENCE
    return sum(min(query + 1, most) for query in range(SEQUENCE))


def multiplications_of_mixer(config, name, shape):
    """Those between activations, in the module whose output projection this is."""
    width = shape[1]
    if re.search(r"linear_attn\.out_proj\.weight", name):
        return 3 * SEQUENCE * width * config.linear_key_head_dim
    if re.search(r"(mixer|mamba)\.out_proj\.weight", name):
        keys = ("state_size", "ssm_state_size", "mamba_d_state")
        return 2 * SEQUENCE * width * max(getattr(config, key, 0) for key in keys)
    if re.search(r"indexer\.wq_b\.weight", name):
        return shape[0] * SEQUENCE * (SEQUENCE + 1) // 2
    if not re.search(r"(o_proj|out_proj|attn\.c_proj|\.dense)\.weight", name):
        return 0
    is_latent = hasattr(config, "kv_lora_rank")
    queries = config.num_attention_heads * config.qk_head_dim if is_latent else width
    return (queries + width) * attended_pairs(config, int(re.findall(r"\.(\d+)\.", name)[0]))


def flops_of(config, weights):
    matrices = [(name, shape) for name, shape in weights.items() if len(shape) == 2]
    mixers = sum(multiplications_of_mixer(config, name, shape) for name, shape in matrices)
    return 2 * (SEQUENCE * multiplications_by_weights(config, weights) + mixers)


class ConfigFamilies(unittest.TestCase):
    maxDiff = None

    def compare(self, family, changes):
        written = text_of(family, changes)
        config = transformers.AutoConfig.for_model(**json.loads(written))
        saved = config.to_json_string()
        weights = weights_of(config)
        for text in (written, saved):
            plan, errors = run_solve(text)
            self.assertIsNotNone(plan, errors)
            shapes = {weight["name"]: torch.Size(weight["shape"]) for weight in plan["parameters"]}
            self.assertEqual(shapes, weights)
            ratio = plan["breakdown"]["model_flops"] / flops_of(config, weights)
            self.assertAlmostEqual(ratio, 1, places=6)

    def test_weights_and_flops_are_those_of_the_module(self):
        for family in CASES if IS_LONG else SHORT_RUN:
            for changes in CASES[family]:
                with self.subTest(family=family, changes=changes):
                    self.compare(family, changes)

    def test_every_family_has_a_case_and_is_documented(self):
        _, errors = run_solve('{"model_type": "none"}')
        families = set(re.findall(r"only (.*) are", errors)[0].split(", "))
        # Transformers has no class for Kimi K2, which is DeepSeek-V3 under another name.
        self.assertEqual(families, {*CASES, "kimi_k2"})
        page = (Path(__file__).parents[2] / "docs/families.md").read_text()
        self.assertEqual({family for family in families if f"`{family}`" not in page}, set())
