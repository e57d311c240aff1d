"""A tiny model of transformers for each family of config.json that the program builds itself."""

import torch
import transformers
from test_config_families import CASES
from torch import nn
from torch_models import Case

FAMILIES = sorted(CASES)
BATCH, LENGTH, VOCABULARY = 4, 16, 64

# A family takes those of these keys that its config has.
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 64,
    "sliding_window": 6,
    "attention_chunk_size": 8,
    **dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts"), 4),
    "num_experts_per_tok": 2,
    **dict.fromkeys(("n_group", "topk_group", "first_k_dense_replace"), 1),
    **dict.fromkeys(("moe_intermediate_size", "shared_expert_intermediate_size"), 16),
    **dict.fromkeys(("moe_shared_expert_intermediate_size", "intermediate_size_mlp"), 16),
    **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0),
    **dict.fromkeys(("dropout", "attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.0),
    "use_cache": False,
}
LATENT = {"kv_lora_rank": 16, "q_lora_rank": 16, "num_key_value_heads": 4, "head_dim": 4}
LATENT |= {"qk_nope_head_dim": 8, "qk_rope_head_dim": 4, "v_head_dim": 8}
INDEXED = LATENT | {"index_topk": 6, "index_head_dim": 8, "index_n_heads": 16}
LINEAR = {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
LINEAR |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
LINEAR |= {"layer_types": ["linear_attention", "full_attention"]}
SECTIONS = {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 1, 1]}}
OWN_KEYS = {
    "dbrx": {
        "d_model": 32,
        "attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8.0},
        "ffn_config": {"ffn_hidden_size": 48, "moe_num_experts": 4, "moe_top_k": 2},
    },
    "deepseek_v2": LATENT,
    "deepseek_v3": LATENT | {"n_routed_experts": 8, "n_group": 2},
    "deepseek_v32": INDEXED,
    "gemma4_text": {
        **{"hidden_size_per_layer_input": 0, "global_head_dim": 16},
        **{"enable_moe_block": True, "top_k_experts": 2},
    },
    "glm_moe_dsa": INDEXED,
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "mamba_d_state": 4},
    "mamba2": {"num_heads": 8, "n_groups": 2, "state_size": 4, "chunk_size": 8},
    "nemotron_h": {
        **{"hybrid_override_pattern": "ME*-", "num_hidden_layers": 4, "chunk_size": 8},
        **{"mamba_num_heads": 8, "mamba_head_dim": 8, "n_groups": 2, "ssm_state_size": 4},
    },
    "gpt_oss": {"max_position_embeddings": 2**17},
    "opt": {"ffn_dim": 48, "word_embed_proj_dim": 32},
    "qwen2_5_vl_text": SECTIONS,
    "qwen3_5_moe_text": LINEAR,
    "qwen3_5_text": LINEAR,
    "qwen3_next": LINEAR,
    "qwen3_vl_text": SECTIONS,
}


class WithHead(nn.Module):
    """For a text model that transformers has no class with a head for."""

    def __init__(self, config):
        super().__init__()
        self.model = transformers.AutoModel.from_config(config)
        self.lm_head = nn.Linear(config.hidden_size, config.vocab_size, bias=False)

    def forward(self, input_ids):
        return {"logits": self.lm_head(self.model(input_ids).last_hidden_state)}


def tiny_config(family, changes):
    usual = transformers.AutoConfig.for_model(family)
    known = {*usual.to_dict(), *usual.attribute_map}
    sizes = {key: size for key, size in SIZES.items() if key in known}
    return transformers.AutoConfig.for_model(family, **sizes | OWN_KEYS.get(family, {}) | changes)


def tiny_model(family, **changes):
    config = tiny_config(family, changes)
    has_head = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    build = transformers.AutoModelForCausalLM.from_config if has_head else WithHead
    tokens, labels = torch.randint(VOCABULARY, (2, BATCH, LENGTH))
    return Case(build(config), {"input_ids": tokens}, labels)
