"""A family that the program does not know is planned from its module in transformers."""

import json
import tempfile
import unittest
from pathlib import Path

import shardwright.torch
import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

ENCODER = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
BERT = {"architectures": ["BertForMaskedLM"], "model_type": "bert", "vocab_size": 96, **ENCODER}
BERT |= {"hidden_dropout_prob": 0.0, "initializer_range": 1.0}
VIT = {"architectures": ["ViTForImageClassification"], "image_size": 32, "patch_size": 8, **ENCODER}
T5 = {"architectures": ["T5ForConditionalGeneration"], "vocab_size": 96, "d_model": 32}
T5 |= {"d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4}
WHISPER = {"architectures": ["WhisperForConditionalGeneration"], "d_model": 24}
WHISPER |= {"encoder_layers": 1, "decoder_layers": 1, "max_source_positions": 10}


def ids(*shape):
    return torch.zeros(shape, dtype=torch.int64)


# A config, its sizes, and real inputs of those sizes. One target token leaves no masked scores,
# which PyTorch would count and we would not.
CASES = [
    (BERT, {"sequence": 12}, {"input_ids": ids(4, 12)}),
    (VIT, {"height": 32, "width": 32}, {"pixel_values": torch.zeros(4, 3, 32, 32)}),
    (T5, {"sequence": 12, "target": 1}, {"input_ids": ids(4, 12), "decoder_input_ids": ids(4, 1)}),
    (
        WHISPER,
        {"frames": 20, "target": 1},
        {"input_features": torch.zeros(4, 80, 20), "decoder_input_ids": ids(4, 1)},
    ),
]


def solve(config, dims, **options):
    return shardwright.torch.solve_config(config, dims=dims, mesh="data=2", rounds=1, **options)


class SolveConfig(unittest.TestCase):
    def test_weights_and_flops_are_those_of_a_real_pass(self):
        for config, sizes, inputs in CASES:
            name = config["architectures"][0]
            with self.subTest(name):
                plan = solve(config, {"batch": 4, **sizes}, phase="inference")
                module_class = getattr(transformers, name)
                module = module_class(module_class.config_class(**config)).eval()
                with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
                    module(**inputs)
                self.assertEqual(plan.parameters.keys(), dict(module.named_parameters()).keys())
                flops = plan.document["breakdown"]["model_flops"]
                self.assertEqual(flops, counter.get_total_flops())

    def test_a_folder_is_read_and_the_precision_is_applied(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "config.json").write_text(json.dumps(BERT))
        with self.assertRaisesRegex(shardwright.InputError, "shardwright.torch.solve_config"):
            shardwright.solve(folder, mesh="data=2")
        sizes = []
        for precision in (None, "bf16"):
            options = {"precision": precision, "phase": "inference", "pins": {"*.weight": "_,_"}}
            with self.assertWarns(shardwright.SolverWarning):  # The norms' weights have one axis.
                plan = solve(folder, {"batch": 4, "sequence": 12}, **options)
            sizes.append(plan.document["breakdown"]["memory"]["weights"])
        self.assertAlmostEqual(sizes[0] / sizes[1], 2, delta=0.05)

    def test_a_head_is_tied_only_if_the_config_allows_it(self):
        dims = {"batch": 4, "sequence": 12, "target": 3}
        tied, untied = (solve(T5 | {"tie_word_embeddings": ties}, dims) for ties in (True, False))
        self.assertEqual(untied.parameters.keys() - tied.parameters.keys(), {"lm_head.weight"})

    def test_a_text_model_inside_another_is_planned_without_its_cache(self):
        config = {"architectures": ["LlavaForConditionalGeneration"], "vision_config": ENCODER}
        config["text_config"] = {"model_type": "llama", "vocab_size": 96, **ENCODER}
        self.assertIn("lm_head.weight", solve(config, {"batch": 4, "sequence": 12}).parameters)

    def test_a_config_that_transformers_saved_with_an_infinity_is_read(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        sizes = {"hidden_size": 16, "num_heads": 4, "head_dim": 8, "n_groups": 1, "chunk_size": 4}
        config = transformers.Mamba2Config(num_hidden_layers=1, vocab_size=96, **sizes)
        config.architectures = ["Mamba2ForCausalLM"]
        config.save_pretrained(folder)
        self.assertIn("Infinity", Path(folder, "config.json").read_text())
        self.assertIn("lm_head.weight", solve(folder, {"batch": 4, "sequence": 8}).parameters)

    def test_nothing_is_guessed(self):
        dims = {"batch": 4, "sequence": 12}
        for config, sizes, cause in (
            (T5, dims, "batch, sequence, target"),
            (BERT, dims | {"batch": 0}, "positive"),
            (BERT | {"architectures": None}, dims, "architectures"),
            (BERT | {"architectures": ["NextMonthsModel"]}, dims, "has no model"),
            (BERT | {"num_attention_heads": 5}, dims, "BertForMaskedLM.*multiple"),
            ("missing.json", dims, "missing.json"),
        ):
            with self.subTest(cause), self.assertRaisesRegex(shardwright.InputError, cause):
                solve(config, sizes)

    def test_a_cache_is_named_as_the_cause(self):
        module = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=96, **ENCODER))
        with self.assertRaisesRegex(shardwright.InputError, "LlamaForCausalLM.*use_cache=False"):
            shardwright.torch.solve(module, ids(4, 12), mesh="data=2")
