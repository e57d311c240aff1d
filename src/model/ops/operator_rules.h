#pragma once

#include "model/graph/call.h"
#include "model/graph/rule.h"

// The rules that depend on attributes or values, and so cannot be a fixed signature. A rule may
// leave out trailing inputs, such as a Reshape's target: those are read whole. It may give optional
// outputs that the call does not have.
namespace shardwright::rules {

// elementwise_rules.cpp
Rule elementwise(const Call& call, std::size_t fewest_inputs, std::size_t most_inputs);
Rule cast_like(const Call& call);
Rule dropout(const Call& call);
Rule per_channel(const Call& call);
Rule quantisation(const Call& call);
Rule dynamic_quantisation(const Call& call);

// contraction_rules.cpp
Rule matmul(const Call& call);
Rule integer_matmul(const Call& call);
// A product with further inputs. `roles` has a letter for each input: A and B are multiplied, a has
// a number for each row of A, b one for each column of B, and y is broadcast to the result.
Rule matmul_with_extras(const Call& call, std::string_view roles, bool ends_in_sum);
Rule gemm(const Call& call);
Rule expert_matmul(const Call& call);
Rule grouped_matmul(const Call& call);
Rule einsum(const Call& call);

// sequence_rules.cpp
Rule attention(const Call& call);
Rule top_keys(const Call& call);
Rule linear_scan(const Call& call);
Rule linear_attention(const Call& call);
Rule rotary_embedding(const Call& call);
Rule recurrence(const Call& call, std::int64_t gate_count, bool has_gates_last = false);
Rule reverse_sequence(const Call& call);
Rule fourier_transform(const Call& call);
Rule short_time_fourier_transform(const Call& call);

// reduction_rules.cpp
Rule reduction(const Call& call);
Rule top_k(const Call& call);
Rule index_of_extreme(const Call& call);
Rule extreme_with_index(const Call& call);
Rule cumulative(const Call& call);
Rule last_two_whole(const Call& call);
Rule determinant(const Call& call);
Rule cross_entropy(const Call& call);
Rule cross_entropy_with_labels(const Call& call);
Rule loss_of_class_indices(const Call& call);

// normalisation_rules.cpp
Rule softmax(const Call& call);
Rule l2_normalise(const Call& call);
Rule lp_normalise(const Call& call);
Rule mean_variance_norm(const Call& call);
Rule local_response_norm(const Call& call);
Rule layer_norm(const Call& call);
Rule mindspore_layer_norm(const Call& call);
Rule batch_norm(const Call& call);
Rule instance_norm(const Call& call);
Rule group_norm(const Call& call);

// window_rules.cpp
Rule convolution(const Call& call);
Rule quantised_convolution(const Call& call);
Rule fused_convolution(const Call& call);
Rule deformable_convolution(const Call& call);
Rule causal_convolution(const Call& call);
Rule transposed_convolution(const Call& call);
Rule pooling(const Call& call);
Rule global_pooling(const Call& call);
Rule columns_to_image(const Call& call);

// image_rules.cpp
Rule pad(const Call& call);
Rule centre_crop_or_pad(const Call& call);
Rule resize(const Call& call);
Rule depth_to_space(const Call& call);
Rule space_to_depth(const Call& call);
Rule grid_sample(const Call& call);
Rule affine_grid(const Call& call);
Rule region_align(const Call& call);

// shape_rules.cpp
Rule reshape(const Call& call);
Rule flatten(const Call& call);
Rule squeeze(const Call& call);
Rule unsqueeze(const Call& call);
Rule transpose(const Call& call);
Rule expand(const Call& call);
Rule tile(const Call& call);
Rule repeat_elements(const Call& call);
Rule slice(const Call& call);
Rule concat(const Call& call);
Rule split(const Call& call);

// index_rules.cpp
Rule gather(const Call& call);
Rule gather_nd(const Call& call);
Rule gather_elements(const Call& call);
Rule scatter_elements(const Call& call);
Rule scatter_nd(const Call& call);
Rule cache_update(const Call& call);
Rule one_hot(const Call& call);

// generator_rules.cpp
Rule shape(const Call& call);
Rule size(const Call& call);
Rule filled(const Call& call);
Rule range(const Call& call);
Rule window_function(const Call& call);
Rule mel_weights(const Call& call);

// onnx_runtime_rules.cpp
Rule block_quantised_matmul(const Call& call);
Rule flat_quantised_matmul(const Call& call);
Rule block_quantised_gather(const Call& call);
Rule mixture_of_experts(const Call& call, std::span<const std::size_t> weight_inputs);
Rule grouped_query_attention(const Call& call);
Rule multi_head_attention(const Call& call);
Rule projecting_attention(const Call& call, std::size_t mask_input, std::size_t past_input);
Rule rotation_by_positions(const Call& call);
Rule embedding_layer_norm(const Call& call);
Rule residual_layer_norm(const Call& call);

// The sizes that a Shape operator returns.
Integers reported_sizes(const Call& call);
// The size of each part of a Split, along its axis.
Integers split_sizes(const Call& call);
// One flag for each dimension of a reduction's input, set if it is reduced.
std::vector<bool> reduced_axes(const Call& call);
// For each dimension of a Transpose's result, the one that it comes from.
std::vector<std::size_t> permutation(const Call& call);

}  // namespace shardwright::rules
