"""The weights of a config.json with a quantization_config, against its checkpoint's tensors."""

import json

from program_case import REPOSITORY, ProgramCase

WIDTH, HIDDEN, VOCABULARY, LAYERS, EXPERTS = 512, 1024, 256, 2, 4
DENSE = {"model_type": "llama", "hidden_size": WIDTH, "intermediate_size": HIDDEN}
DENSE |= {"num_hidden_layers": LAYERS, "num_attention_heads": 4, "vocab_size": VOCABULARY}
MIXTURE = DENSE | {"model_type": "mixtral", "num_local_experts": EXPERTS, "num_key_value_heads": 4}
# Matrices as (outputs, inputs).
ATTENTION = [(WIDTH, WIDTH)] * 4
MLP = [(HIDDEN, WIDTH), (HIDDEN, WIDTH), (WIDTH, HIDDEN)]
HEAD = [(VOCABULARY, WIDTH)]
ALL = (ATTENTION + MLP) * LAYERS

GPTQ = {"quant_method": "gptq", "bits": 4}
FP8 = {"quant_method": "fp8", "weight_block_size": [128, 128]}
BITS_AND_BYTES = {"quant_method": "bitsandbytes", "load_in_4bit": True}


def compressed(ignore=("lm_head",), **weights):
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    return {"quant_method": "compressed-tensors", "config_groups": groups, "ignore": list(ignore)}


def gptq_bytes(n, k):
    """Weights and zero points are packed into int32, and scales are float16."""
    return 4 * (k // 8) * n + 4 * (k // 128) * (n // 8) + 2 * (k // 128) * n


def saving(matrices, bytes_of):
    return sum(2 * n * k - bytes_of(n, k) for n, k in matrices)


class QuantisedConfigs(ProgramCase):
    def plan(self, config, quantization, options="--phase inference"):
        text = json.dumps(config | {"quantization_config": quantization})
        (self.folder / "config.json").write_text(text)
        options = f"--dim batch=2,sequence=16 --threads 1 --rounds 1 {options}".split()
        devices = [] if "--devices" in options else ["--devices", 1]
        run = self.run_program("solve", "config.json", "-o", "plan.json", *devices, *options)
        self.warnings = run.stderr
        return self.read("plan.json")

    def memory(self, *arguments):
        return self.plan(*arguments)["breakdown"]["memory"]

    def expect_saving(self, config, quantization, expected, options="--phase inference"):
        wide = self.memory(config, None, options)["weights"]
        found = wide - self.memory(config, quantization, options)["weights"]
        self.assertAlmostEqual(found, expected, delta=len(ALL))  # Each weight is rounded up.

    def test_each_method_has_the_bytes_of_its_tensors(self):
        for quantization, bytes_of in [
            (GPTQ, gptq_bytes),
            (GPTQ | {"bits": 3, "group_size": -1}, lambda n, k: 3 * n * (k + 1) / 8 + 2 * n),
            ({"quant_method": "awq", "version": "gemm"}, gptq_bytes),
            (FP8, lambda n, k: n * k + 4 * (n // 128) * (k // 128)),
            ({"quant_method": "fbgemm_fp8"}, lambda n, k: n * k + 4 * n),
            ({"load_in_8bit": True}, lambda n, k: n * k + 4 * n),
            (BITS_AND_BYTES, lambda n, k: n * k / 2 + 4 * n * k / 64),
            (
                BITS_AND_BYTES | {"bnb_4bit_use_double_quant": True},
                lambda n, k: n * k / 2 + n * k / 64 + 4 * n * k / 64 / 256,
            ),
            (compressed(num_bits=4, group_size=32), lambda n, k: n * k / 2 + 2 * n * k / 32),
            (compressed(num_bits=4, type="float", group_size=16), lambda n, k: n * k * 9 / 16),
            ({"quant_method": "modelopt", "quant_algo": "NVFP4"}, lambda n, k: n * k * 9 / 16),
        ]:
            with self.subTest(quantization):
                self.expect_saving(DENSE, quantization, saving(ALL, bytes_of))

    def test_lists_of_modules(self):
        one_layer = ATTENTION + MLP
        like_gptq = {"num_bits": 4, "group_size": 128, "symmetric": False}
        for quantization, matrices in [
            (GPTQ | {"lm_head": True}, ALL + HEAD),
            (GPTQ | {"modules_to_not_convert": ["self_attn", "gate"]}, MLP * LAYERS),
            (GPTQ | {"modules_to_not_convert": ["model.layers.*.mlp"]}, ATTENTION * LAYERS),
            (GPTQ | {"modules_to_not_convert": ["model.language_model.layers.1"]}, one_layer),
            (GPTQ | {"dynamic": {r"-:.*\.0\..*": {}}}, one_layer),
            (GPTQ | {"extra_config": {"model.layers.0": {"bits": 16}}}, one_layer),
            (GPTQ | {"modules_in_block_to_quantize": [["mlp.up_proj"]]}, MLP[:1] * LAYERS),
            (compressed(["re:.*[qk]_proj$"], **like_gptq), (ATTENTION[2:] + MLP) * LAYERS + HEAD),
        ]:
            with self.subTest(quantization):
                self.expect_saving(DENSE, quantization, saving(matrices, gptq_bytes))
        tied = DENSE | {"tie_word_embeddings": True}
        self.expect_saving(tied, GPTQ | {"lm_head": True}, saving(ALL, gptq_bytes))

    def test_experts_are_quantised_and_routers_are_not(self):
        experts = MLP * EXPERTS * LAYERS
        self.expect_saving(MIXTURE, GPTQ, saving(experts + ATTENTION * LAYERS, gptq_bytes))
        by_old_name = GPTQ | {"modules_to_not_convert": [r"re:.*block_sparse_moe\.experts\.\d+"]}
        self.expect_saving(MIXTURE, by_old_name, saving(ATTENTION * LAYERS, gptq_bytes))

    def test_gpt_oss_has_the_size_of_its_published_checkpoint(self):
        config = json.loads((REPOSITORY / "examples/gpt-oss-120b.json").read_text())
        plan = self.plan(config, {"quant_method": "mxfp4"})
        self.assertAlmostEqual(plan["breakdown"]["memory"]["weights"] / 2**30, 60.8, delta=0.05)
        self.assertIn("98.1% of the parameters are stored in 4.25 bits", self.warnings)

    def test_a_weight_keeps_its_width_unless_it_is_trained(self):
        wide = self.plan(DENSE, None, "")
        self.assertEqual(self.plan(DENSE, FP8, "")["breakdown"], wide["breakdown"])
        self.assertIn("are trained, and so are planned unquantised", self.warnings)
        self.expect_saving(DENSE, GPTQ, saving(ALL, gptq_bytes), "--lora 4")
        frozen = self.plan(DENSE, GPTQ, "--devices 2")
        self.assertIn("are not trained", self.warnings)
        self.assertEqual(len(frozen["options"]["frozen"]), len(ALL))
        self.run_program("check", "config.json", "plan.json")
        launched = [self.memory(DENSE, one, "--for megatron") for one in (None, GPTQ)]
        self.assertEqual(*launched)

    def test_a_released_plan_keeps_its_cost(self):
        released = REPOSITORY / "tests/data/released-0.1.0"
        config = json.loads((released / "inputs/llama.json").read_text())
        self.plan(config, GPTQ)
        self.run_program("check", "config.json", released / "config.plan.json.gz")

    def test_what_is_not_understood_is_planned_unquantised_with_the_cause(self):
        wide = self.memory(DENSE, None)
        for quantization, cause in [
            ({"quant_method": "aqlm"}, "quant_method 'aqlm' is not known"),
            (GPTQ | {"bits": 0}, "quantization_config.bits must be"),
            (FP8 | {"weight_block_size": [128]}, "weight_block_size must be two sizes"),
            (compressed(["re:("]), "regular expression"),
            (compressed(["re:(.*)*(.*)*(.*)*x"]), "too slow"),
        ]:
            with self.subTest(cause):
                self.assertEqual(self.memory(DENSE, quantization), wide)
                self.assertRegex(self.warnings, f"planned unquantised: .*{cause}")
