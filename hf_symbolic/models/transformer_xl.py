"""Transformer-XL (Dai et al., 2019): relative attention over a segment and a memory of the ones before.

The model comes first, with attention as it is defined (`PlainAttention`). Then come two faster ways to the same
numbers, for whole rows (`BlockAttention`) and for decoding (`CachedAttention`), and last the CPU's shortcuts.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from transformers import GenerationMixin, PreTrainedConfig, PreTrainedModel, initialization
from transformers.modeling_outputs import CausalLMOutputWithPast
from transformers.utils.generic import ModelOutput, can_return_tuple

_NO_LABEL = -100
_SLOTS_PER_GROWTH = 64
_CPU_QUERIES_PER_BLOCK = 64
_MANY_TOKENS, _TOKEN_MULTIPLE = 1024, 128
# On a CPU, rows go through the model in groups whose widest activations stay in the processor's cache.
_CPU_ACTIVATIONS_PER_GROUP = 3 * 2**20
_MOST_GROUPS_HELD = 2  # in training; with more, each group's backward pass follows its forward pass at once
_LARGE_PRODUCT = 2**23
_HAS_AVX512 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


class TransformerXLConfig(PreTrainedConfig):
    """The defaults are the 4M-parameter model of Li, Li and Fazekas (2023).

    A token sees the earlier tokens of its segment and the `memory_length` tokens before that segment.
    `pre_norm` normalises before each block and not after it, which stands higher learning rates.
    """

    model_type = "hf_symbolic_transformer_xl"
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["cache"]

    vocab_size: int = 130
    embedding_size: int = 32
    hidden_size: int = 256
    intermediate_size: int = 1280
    num_hidden_layers: int = 4
    num_attention_heads: int = 8
    segment_length: int = 128
    memory_length: int = 128
    dropout: float = 0.1
    pre_norm: bool = False
    initializer_range: float = 0.02
    tie_word_embeddings: bool = True
    use_cache: bool = True
    pad_token_id: int | None = None
    bos_token_id: int | None = None
    eos_token_id: int | None = None


@dataclass
class TransformerXLOutput(ModelOutput):
    last_hidden_state: Tensor | None = None  # (rows, columns, width)
    cache: "TransformerXLCache | None" = None
    hidden_states: tuple[Tensor, ...] | None = None  # each layer's input, and then `last_hidden_state`
    attentions: tuple[Tensor, ...] | None = None  # for each layer, (rows, heads, columns, columns seen)


class AttentionInputs(NamedTuple):
    query: Tensor  # (rows, time, width)
    key_value: Tensor  # (rows, time, 2 x width)
    memory: Tensor | None  # like `key_value`, for the tokens that later segments remember
    position_keys: Tensor  # (heads, distances, head size), from the longest distance down to 0
    content_bias: Tensor  # (heads, head size)
    position_bias: Tensor  # (heads, head size)

    def biased(self, query: Tensor) -> tuple[Tensor, Tensor]:
        """The scaled queries for content and for position. All three are (..., heads, time, head size)."""
        scale = query.shape[-1] ** -0.5
        content_bias = (self.content_bias[:, None] * scale).to(query.dtype)
        position_bias = (self.position_bias[:, None] * scale).to(query.dtype)
        return content_bias.add(query, alpha=scale), position_bias.add(query, alpha=scale)


class TransformerXLLayer(nn.Module):
    def __init__(self, config: TransformerXLConfig) -> None:
        super().__init__()
        width, heads = config.hidden_size, config.num_attention_heads
        self.pre_norm = config.pre_norm
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.position_key = nn.Linear(width, width, bias=False)
        self.content_bias = nn.Parameter(torch.empty(heads, width // heads))
        self.position_bias = nn.Parameter(torch.empty(heads, width // heads))
        self.attention_output = nn.Linear(width, width, bias=False)
        self.attention_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, config.intermediate_size)
        self.contract = nn.Linear(config.intermediate_size, width)
        self.output_norm = nn.LayerNorm(width)

    def forward(self, hidden: Tensor, position_keys: Tensor, attention: "Attention", dropout: float) -> Tensor:
        inputs = self._before(self.attention_norm, hidden)  # (rows, time, width)
        query = _call(self.query, inputs)  # (rows, time, width)
        key_value = _call(self.key_value, inputs)  # (rows, time, 2 x width)
        # The memory has the same keys and values, but its gradient stops at this layer's input.
        memory = attention.remembered(hidden)
        if memory is not None:
            memory = _call(self.key_value, self._before(self.attention_norm, memory))
        attended = attention.attend(
            AttentionInputs(query, key_value, memory, position_keys, self.content_bias, self.position_bias)
        )
        hidden = hidden + _dropout(_call(self.attention_output, attended), dropout)
        hidden = self._after(self.attention_norm, hidden)

        inner = _call(self.expand, self._before(self.output_norm, hidden))  # (rows, time, intermediate size)
        inner = _dropout(inner, dropout).relu()  # in this order, one tensor fewer is kept for the backward pass
        hidden = hidden + _dropout(_call(self.contract, inner), dropout)
        return self._after(self.output_norm, hidden)

    def _before(self, norm: nn.LayerNorm, hidden: Tensor) -> Tensor:
        return norm(hidden) if self.pre_norm else hidden

    def _after(self, norm: nn.LayerNorm, hidden: Tensor) -> Tensor:
        return hidden if self.pre_norm else norm(hidden)


class Attention:
    """How one pass through the layers lays out its tokens and attends. Each layer calls `attend` once, in order."""

    def __init__(self) -> None:
        self.key_values: list[Tensor] = []
        self.weights: list[Tensor] = []

    def pack(self, padded: Tensor) -> Tensor:
        """From (rows, columns, size) to the layout that the layers work on."""
        return padded

    def unpack(self, packed: Tensor) -> Tensor:
        return packed

    def remembered(self, hidden: Tensor) -> Tensor | None:
        """The detached states from which to make a memory, if one is needed."""
        return None

    def attend(self, inputs: AttentionInputs) -> Tensor:
        raise NotImplementedError


class PlainAttention(Attention):
    """The definition: score every pair of columns, and mask. No shape depends on the data, so it can be exported."""

    def __init__(self, config: TransformerXLConfig, real: Tensor) -> None:
        super().__init__()
        self.heads = config.num_attention_heads
        positions = (real.cumsum(1) - 1).clamp(min=0)  # (rows, columns)
        of_query, of_key = positions[:, None, :, None], positions[:, None, None, :]
        segment_start = of_query - of_query % config.segment_length
        self.distances = of_query - of_key  # (rows, 1, queries, keys)
        self.in_memory = of_key < segment_start
        self.visible = real[:, None, None, :] & (self.distances >= 0) & (of_key >= segment_start - config.memory_length)
        self.real_queries = real[:, None, :, None]

    def remembered(self, hidden: Tensor) -> Tensor:
        return hidden.detach()

    def attend(self, inputs: AttentionInputs) -> Tensor:
        assert inputs.memory is not None
        content_query, position_query = inputs.biased(self._by_head(inputs.query))  # (rows, heads, columns, head size)
        keys, values = map(self._by_head, inputs.key_value.chunk(2, dim=-1))
        memory_keys, memory_values = map(self._by_head, inputs.memory.chunk(2, dim=-1))

        by_content = torch.where(self.in_memory, content_query @ memory_keys.mT, content_query @ keys.mT)
        by_distance = position_query @ inputs.position_keys.flip(1).mT  # (rows, heads, queries, distances)
        distances = self.distances.masked_fill(~self.visible, 0).expand_as(by_content)
        scores = by_content + by_distance.gather(3, distances)  # (rows, heads, queries, keys)
        scores = scores.masked_fill(~self.visible, torch.finfo(scores.dtype).min)
        weights = scores.softmax(-1).masked_fill(~self.real_queries, 0)

        from_segment = weights.masked_fill(self.in_memory, 0) @ values
        from_memory = weights.masked_fill(~self.in_memory, 0) @ memory_values
        self.key_values.append(inputs.key_value)
        self.weights.append(weights)
        attended: Tensor = from_segment + from_memory  # (rows, heads, columns, head size)
        return attended.transpose(1, 2).flatten(2)

    def _by_head(self, states: Tensor) -> Tensor:
        return torch.unflatten(states, 2, (self.heads, -1)).transpose(1, 2)


class _Pass(NamedTuple):
    """What the layers made of some rows and columns. A list that was not asked for is empty."""

    states: list[Tensor]  # (rows, columns, width): each layer's input if asked for, and always the last output
    key_values: list[Tensor]
    weights: list[Tensor]


class TransformerXLPreTrainedModel(PreTrainedModel):
    """The body of both models. They inherit it and do not wrap it, so a weight has one name in every checkpoint.

    It takes sequences of any length. Segments are counted from each row's first real token, so a token's output
    does not depend on padding, nor on whether it is read whole or decoded from the cache.
    """

    config: TransformerXLConfig
    _is_stateful = True
    _input_embed_layer = "embedding"

    def __init__(self, config: TransformerXLConfig) -> None:
        super().__init__(config)
        if config.hidden_size % config.num_attention_heads or config.hidden_size % 2:
            raise ValueError("hidden_size must be even and a multiple of num_attention_heads")
        if config.segment_length < 1 or config.memory_length < 0 or not 0 <= config.dropout < 1:
            raise ValueError("segment_length must be positive, memory_length not negative, and dropout from 0 to 1")
        self.embedding = nn.Embedding(config.vocab_size, config.embedding_size)
        self.input_projection = nn.Linear(config.embedding_size, config.hidden_size, bias=False)
        self.layers: Any = nn.ModuleList(TransformerXLLayer(config) for _ in range(config.num_hidden_layers))
        self.final_norm = nn.LayerNorm(config.hidden_size) if config.pre_norm else nn.Identity()

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, TransformerXLLayer):
            initialization.zeros_(module.content_bias)
            initialization.zeros_(module.position_bias)

    @property
    def _dropout_rate(self) -> float:
        return self.config.dropout if self.training else 0.0

    def _run_layers(
        self, embeds: Tensor, position_keys: list[Tensor], attention: Attention, all_states: bool
    ) -> list[Tensor]:
        """From embeddings to the last hidden state, after each layer's input if `all_states`."""
        # Mixed precision would otherwise keep the sum over the layers in 16 bits.
        hidden = self.input_projection(attention.pack(embeds)).to(embeds.dtype)
        hidden = _dropout(hidden * self.config.hidden_size**0.5, self._dropout_rate)
        states = []
        for layer, keys in zip(self.layers, position_keys, strict=True):
            if all_states:
                states.append(hidden)
            hidden = layer(hidden, keys, attention, self._dropout_rate)
        states.append(self.final_norm(hidden))
        return [attention.unpack(state) for state in states]

    def _position_keys(self, like: Tensor) -> list[Tensor]:
        """For each layer, (heads, distances, head size), from the longest distance down to 0."""
        width = self.config.hidden_size
        distances = torch.arange(self.config.memory_length + self.config.segment_length, -1, -1, device=like.device)
        angles = torch.outer(distances, 10000 ** -(torch.arange(0, width, 2, device=like.device) / width))
        sinusoids = _dropout(torch.cat([angles.sin(), angles.cos()], dim=1).to(like.dtype), self._dropout_rate)
        shape = len(distances), self.config.num_attention_heads, -1
        return [layer.position_key(sinusoids).view(shape).transpose(0, 1).contiguous() for layer in self.layers]

    def _run_body(
        self,
        input_ids: Tensor | None,
        attention_mask: Tensor | None,
        cache: "TransformerXLCache | None",
        use_cache: bool | None,
        inputs_embeds: Tensor | None,
        output_hidden_states: bool | None,
        output_attentions: bool | None,
        others: dict[str, Any],
    ) -> TransformerXLOutput:
        if any(others.get(name) is not None for name in ("past_key_values", "mems", "state")):
            raise TypeError("pass the state of an earlier call as `cache`")
        if (input_ids is None) == (inputs_embeds is None):
            raise ValueError("pass either input_ids or inputs_embeds")
        if output_hidden_states is None:
            output_hidden_states = bool(self.config.output_hidden_states)
        if output_attentions is None:
            output_attentions = self.config.output_attentions
        if use_cache is None:
            use_cache = self.config.use_cache and not self.training
        # An exported program and a replica under nn.DataParallel can return only tensors.
        if torch.compiler.is_exporting() or getattr(self, "_is_replica", False):
            use_cache = False

        embeds = self.embedding(input_ids) if inputs_embeds is None else inputs_embeds  # (rows, columns, size)
        real = _real_tokens(attention_mask, embeds)  # (rows, columns)
        if cache is not None:
            result = self._decode(embeds, real, cache, output_hidden_states, output_attentions)
        else:
            position_keys = self._position_keys(embeds)
            if output_attentions or torch.compiler.is_exporting():
                attention = PlainAttention(self.config, real)
                states = self._run_layers(embeds, position_keys, attention, output_hidden_states)
                result = _Pass(states, attention.key_values, attention.weights)
            else:
                result = self._read_in_blocks(embeds, real, position_keys, output_hidden_states, use_cache)
            if use_cache:
                cache = TransformerXLCache(self.config, real, result.key_values, position_keys)
        return TransformerXLOutput(
            last_hidden_state=result.states[-1],
            cache=cache,
            hidden_states=tuple(result.states) if output_hidden_states else None,
            attentions=tuple(result.weights) if output_attentions else None,
        )

    def _count_groups(self, real: Tensor) -> int:
        if not real.is_cpu:
            return 1
        return math.ceil(int(real.sum()) * self.config.intermediate_size / _CPU_ACTIVATIONS_PER_GROUP) or 1

    def _read_in_blocks(
        self, embeds: Tensor, real: Tensor, position_keys: list[Tensor], all_states: bool, for_cache: bool
    ) -> _Pass:
        """Whole rows, a group of them at a time."""
        groups = self._count_groups(real)
        states, key_values = [], []
        for group_embeds, group_real in zip(embeds.chunk(groups), real.chunk(groups), strict=True):
            attention = BlockAttention(self.config, group_real, for_cache)
            states.append(self._run_layers(group_embeds, position_keys, attention, all_states))
            key_values.append(attention.key_values)
        return _Pass(_join(states, dim=0), _join(key_values, dim=0), [])

    def _decode(
        self, embeds: Tensor, real: Tensor, cache: "TransformerXLCache", all_states: bool, with_weights: bool
    ) -> _Pass:
        """Go on from a cache, as many columns at a time as it can take."""
        real = real.cpu()
        cache.real = torch.cat([cache.real, real], dim=1)
        states, weights = [], []
        start = 0
        while start < real.shape[1]:
            columns = slice(start, start + (1 if with_weights else cache.room_for(real[:, start:])))
            attention = CachedAttention(cache, time=columns.stop - start)
            states.append(self._run_layers(embeds[:, columns], cache.position_keys, attention, all_states))
            if with_weights:
                weights.append([cache.by_column(by_slot[:, :, 0], real[:, start]) for by_slot in attention.weights])
            cache.advance(real[:, columns])
            start = columns.stop
        return _Pass(_join(states, dim=1), [], _join(weights, dim=2))


class TransformerXLModel(TransformerXLPreTrainedModel):
    """Hidden states, with no head. It opens the checkpoints of `TransformerXLForCausalLM`."""

    _keys_to_ignore_on_load_unexpected = ["output_projection", "lm_head"]  # noqa: RUF012

    def __init__(self, config: TransformerXLConfig) -> None:
        super().__init__(config)
        self.post_init()

    @can_return_tuple  # type: ignore[untyped-decorator]
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        cache: "TransformerXLCache | None" = None,
        use_cache: bool | None = None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        **kwargs: Any,
    ) -> TransformerXLOutput:
        return self._run_body(
            input_ids, attention_mask, cache, use_cache, inputs_embeds, output_hidden_states, output_attentions, kwargs
        )


class TransformerXLForCausalLM(TransformerXLPreTrainedModel, GenerationMixin):
    """Predicts each next token."""

    _tied_weights_keys = {"lm_head.weight": "embedding.weight"}  # noqa: RUF012

    def __init__(self, config: TransformerXLConfig) -> None:
        super().__init__(config)
        self.output_projection = nn.Linear(config.hidden_size, config.embedding_size, bias=False)
        self.lm_head = nn.Linear(config.embedding_size, config.vocab_size)
        # Declaring this lets the Trainer load a checkpoint, which holds a tied table once, without a warning.
        self._keys_to_ignore_on_save = set(self._tied_weights_keys) if config.tie_word_embeddings else set()
        self.post_init()
        self.generation_config.update(do_sample=True, top_k=0)  # the library's top-k of 50 would truncate

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        """Name the headless model too in the saved `auto_map`, where the library names only this class."""
        if self.is_remote_code():
            base = {"AutoModel": f"{__name__.rpartition('.')[2]}.{TransformerXLModel.__name__}"}
            self.config.auto_map = getattr(self.config, "auto_map", {}) | base
        super().save_pretrained(*args, **kwargs)

    @can_return_tuple  # type: ignore[untyped-decorator]
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        cache: "TransformerXLCache | None" = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        inputs_embeds: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        if use_cache is None and labels is not None:
            use_cache = False
        options = cache, use_cache, inputs_embeds, output_hidden_states, output_attentions
        if input_ids is not None and labels is not None and self._is_plain_training(*options, **kwargs):
            real = _real_tokens(attention_mask, input_ids)
            if self._count_groups(real) > _MOST_GROUPS_HELD:
                return self._learn_in_groups(input_ids, real, labels, kwargs.get("num_items_in_batch"))
        body: Any = self._run_body(
            input_ids, attention_mask, cache, use_cache, inputs_embeds, output_hidden_states, output_attentions, kwargs
        )
        hidden = body.last_hidden_state  # (rows, columns, width)
        loss: Any
        logits: Any
        if labels is None or attention_mask is None or torch.compiler.is_exporting():
            logits = self._predict(hidden)  # (rows, columns, vocabulary)
            loss = None if labels is None else self.loss_function(logits, labels, self.config.vocab_size, **kwargs)
        else:
            logits, loss = self._predict_without_padding(hidden, _real_tokens(attention_mask, hidden), labels, **kwargs)
        return CausalLMOutputWithPast(
            loss=loss, logits=logits, cache=body.cache, hidden_states=body.hidden_states, attentions=body.attentions
        )

    def _is_plain_training(self, *options: Any, num_items_in_batch: Any = None, **others: Any) -> bool:
        """Whether nothing but the loss and the logits is asked for, and no hook may need the whole graph."""
        asked = *options, *others.values(), self.config.output_hidden_states, self.config.output_attentions
        return (
            self.training
            and torch.is_grad_enabled()
            and not torch.compiler.is_compiling()
            and all(option is None or option is False for option in asked)
            and not any(module._forward_hooks or module._forward_pre_hooks for module in self.modules())
            and not any(weights._backward_hooks for weights in self.parameters())
            and any(weights.requires_grad for weights in self.parameters())
        )

    def _learn_in_groups(self, ids: Tensor, real: Tensor, labels: Tensor, count: Any) -> CausalLMOutputWithPast:
        """Follow each group's forward pass with its backward pass, so that only one group's activations are held."""
        count = (labels[:, 1:] != _NO_LABEL).sum() if count is None else count
        trained = [weights for weights in self.parameters() if weights.requires_grad]

        def learn(of_logits: Tensor | None, of_loss: Tensor | int) -> tuple[Tensor, Tensor, list[Tensor]]:
            """The logits, the loss and the weights' gradients, given the gradients of the first two."""
            outputs, gradients = [], [torch.zeros_like(weights) for weights in trained]
            for rows in torch.arange(len(ids)).chunk(self._count_groups(real)):
                embeds, attention = self.embedding(ids[rows]), BlockAttention(self.config, real[rows], for_cache=False)
                (hidden,) = self._run_layers(embeds, self._position_keys(embeds), attention, all_states=False)
                logits, loss = self._predict_without_padding(hidden, real[rows], labels[rows], num_items_in_batch=count)
                total = loss * of_loss + (0 if of_logits is None else (logits * of_logits[rows]).sum())
                torch._foreach_add_(gradients, torch.autograd.grad(total, trained, materialize_grads=True))
                outputs.append([logits.detach(), loss.detach()[None]])
            logits, losses = _join(outputs, dim=0)
            return logits, losses.sum(), gradients

        logits, loss = _EarlyBackward.apply(torch.enable_grad()(learn), *trained)
        return CausalLMOutputWithPast(loss=loss, logits=logits)

    def _predict(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.lm_head(self.output_projection(_dropout(hidden, self._dropout_rate)))
        return logits

    def _predict_without_padding(
        self, hidden: Tensor, real: Tensor, labels: Tensor, shift_labels: Tensor | None = None, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        """The logits and the loss, spending nothing on padding, which is most of a batch of random tunes."""
        if shift_labels is None:
            shift_labels = F.pad(labels[:, 1:], (0, 1), value=_NO_LABEL)
        places = (real | (shift_labels != _NO_LABEL)).flatten().nonzero()[:, 0]
        logits = self._predict(_take(hidden, _round_up(places)))  # (1, tokens, vocabulary)
        targets = F.pad(shift_labels.flatten()[places], (0, logits.shape[1] - len(places)), value=_NO_LABEL)
        loss = self.loss_function(logits, None, self.config.vocab_size, shift_labels=targets, **kwargs)
        return _put_back(logits, places, real.shape), loss


def _real_tokens(attention_mask: Tensor | None, states: Tensor) -> Tensor:
    """Which of these columns are not padding. While decoding, the mask covers the past too."""
    if attention_mask is None:
        return states.new_ones(states.shape[:2], dtype=torch.bool)
    return attention_mask[:, -states.shape[1] :].to(states.device, torch.bool)


def _join(parts: list[list[Tensor]], dim: int) -> list[Tensor]:
    """Each part has a tensor for each layer. Concatenate those of the same layer."""
    if len(parts) == 1:
        return parts[0]
    return [torch.cat(of_layer, dim) for of_layer in zip(*parts, strict=True)]


# Whole rows, fast


def _take(states: Tensor, places: Tensor) -> Tensor:
    """From (rows, columns, size) to (1, places, size). Places count along one row after another."""
    return states.flatten(0, 1).index_select(0, places)[None]


def _put_back(packed: Tensor, places: Tensor, shape: torch.Size) -> Tensor:
    """The reverse of `_take`, with zeros in the other places. Any spare tokens at the end are dropped."""
    size = packed.shape[-1]
    return packed.new_zeros(shape.numel(), size).index_copy_(0, places, packed[0, : len(places)]).view(*shape, size)


def _round_up(indices: Tensor) -> Tensor:
    """Add spare indices to a long list, so that batches share sizes. A CPU compiles a product for each new size."""
    if len(indices) < _MANY_TOKENS:
        return indices
    return F.pad(indices, (0, -len(indices) % _TOKEN_MULTIPLE))


def _head_by_head(blocks: list[Tensor], heads: int) -> Tensor:
    """Where the heads of these tokens stand in (tokens x heads, head size): block by block, and then head by head."""
    return torch.cat([(tokens * heads + torch.arange(heads)[:, None, None]).flatten() for tokens in blocks])


class _Block(NamedTuple):
    """The same few positions of one segment, in every row that reaches them. Tensors hold indices of tokens."""

    queries: Tensor  # (rows, time); a row that ends early repeats its last token
    keys: Tensor  # (rows, span), from the memory's first token to the last query
    is_real: Tensor  # (rows, time); false for those repeats


class BlockAttention(Attention):
    """Packs the real tokens into one row, (1, tokens, width), and attends in small blocks.

    Padding then costs almost nothing, and nor do the keys that a block of queries cannot see.
    """

    def __init__(self, config: TransformerXLConfig, real: Tensor, for_cache: bool) -> None:
        super().__init__()
        self.config, self.shape, self.for_cache = config, real.shape, for_cache
        device, real = real.device, real.cpu()
        lengths = real.sum(1)
        # Without gradients, a token's own key and value serve as its memory.
        self.has_memory = torch.is_grad_enabled() and config.memory_length > 0 and lengths.max() > config.segment_length
        # All but a row's last segment is remembered.
        remembered_lengths = (lengths - 1).clamp(min=0) // config.segment_length * config.segment_length
        is_remembered = (real.cumsum(1) <= remembered_lengths[:, None])[real]

        self.places = real.flatten().nonzero()[:, 0].to(device)
        self.packed_places = _round_up(self.places)
        self.remembered_tokens = _round_up(is_remembered.nonzero()[:, 0]).to(device)

        # Blocks put heads first, so that all rows share a product with the position keys. One gather lays them out.
        heads = config.num_attention_heads
        self.blocks = self._plan(lengths, remembered_lengths)
        queries = _head_by_head([block.queries for block in self.blocks], heads)
        real_outputs = torch.cat([block.is_real.repeat(heads, 1).flatten() for block in self.blocks]).nonzero()[:, 0]
        outputs = queries.new_zeros(len(self.packed_places) * heads).scatter_(0, queries[real_outputs], real_outputs)
        self.query_places, self.output_places = queries.to(device), outputs.to(device)
        self.key_value_places = _head_by_head([block.keys for block in self.blocks], 2 * heads).to(device)

    def _plan(self, lengths: Tensor, remembered_lengths: Tensor) -> list[_Block]:
        """The blocks. Keys are numbered through the packed tokens, and then on through the memory."""
        first_token = (lengths.cumsum(0) - lengths)[:, None]
        first_memory = (len(self.packed_places) + remembered_lengths.cumsum(0) - remembered_lengths)[:, None]
        longest = max(int(lengths.max()), 1)
        # A GPU gains more from having few blocks than from small ones.
        time = min(_CPU_QUERIES_PER_BLOCK if self.places.is_cpu else self.config.segment_length, longest)
        blocks = []
        for segment_start in range(0, longest, self.config.segment_length):
            segment_stop = segment_start + self.config.segment_length
            memory_start = max(segment_start - self.config.memory_length, 0)
            for start in range(segment_start, min(segment_stop, longest), time):
                stop = min(start + time, segment_stop)
                rows = lengths > start
                positions = torch.arange(memory_start, stop)
                last = lengths[rows, None] - 1
                keys = first_token[rows] + positions.minimum(last)
                if self.has_memory:
                    keys = torch.where(positions < segment_start, first_memory[rows] + positions, keys)
                blocks.append(_Block(keys[:, start - stop :], keys, torch.arange(start, stop) <= last))
        return blocks

    def pack(self, padded: Tensor) -> Tensor:
        return _take(padded, self.packed_places)

    def unpack(self, packed: Tensor) -> Tensor:
        return _put_back(packed, self.places, self.shape)

    def remembered(self, hidden: Tensor) -> Tensor | None:
        return _take(hidden.detach(), self.remembered_tokens) if self.has_memory else None

    def attend(self, inputs: AttentionInputs) -> Tensor:
        key_value = inputs.key_value
        if self.for_cache:
            self.key_values.append(self.unpack(key_value.detach()))
        if not len(self.places):
            return inputs.query
        if inputs.memory is not None:
            key_value = torch.cat([key_value, inputs.memory], dim=1)
        heads, head_size = inputs.content_bias.shape
        queries = inputs.query.reshape(-1, head_size).index_select(0, self.query_places)
        key_values = key_value.reshape(-1, head_size).index_select(0, self.key_value_places)
        queries = queries.split([heads * block.queries.numel() for block in self.blocks])
        key_values = key_values.split([heads * block.keys.numel() for block in self.blocks for _ in range(2)])
        parts = zip(self.blocks, queries, key_values[::2], key_values[1::2], strict=True)
        outputs = torch.cat([self._attend_block(inputs, *of_block) for of_block in parts])
        return outputs.index_select(0, self.output_places).view_as(inputs.query)

    def _attend_block(
        self, inputs: AttentionInputs, block: _Block, query: Tensor, keys: Tensor, values: Tensor
    ) -> Tensor:
        heads, (rows, time), span = self.config.num_attention_heads, block.queries.shape, block.keys.shape[1]
        content_query, position_query = inputs.biased(query.view(heads, rows * time, -1))
        keys, values = keys.view(heads * rows, span, -1), values.view(heads * rows, span, -1)

        by_distance = position_query.bmm(inputs.position_keys[:, -span - 1 :].mT)  # (heads, rows x time, span + 1)
        # With one spare column, reading the table back in shorter rows shifts each query to its own distances.
        by_position = by_distance.view(heads * rows, -1)[:, time:].view(-1, time, span)
        future = by_position.new_full((time, span), -math.inf).triu_(span - time + 1)
        scores = (by_position + future).baddbmm_(content_query.view(heads * rows, time, -1), keys.mT)
        return scores.softmax(-1).bmm(values).flatten(0, 1)  # (heads x rows x time, head size)


# Decoding


class TransformerXLCache:
    """Each row's keys and values for its memory and its current segment, in slots, oldest first."""

    is_compileable = is_croppable = False
    is_linear = (False,)  # transformers 5.24 asks

    def __init__(
        self, config: TransformerXLConfig, real: Tensor, key_values: list[Tensor], position_keys: list[Tensor]
    ) -> None:
        """Start from a prompt. `key_values` has (rows, columns, 2 x width) for each layer."""
        self.segment_length, self.memory_length = config.segment_length, config.memory_length
        self.position_keys = [keys.detach() for keys in position_keys]
        # These two stay on the CPU, so that decoding never waits for a device to say where it is.
        self.real = real.cpu().clone()  # (rows, columns seen)
        self.lengths = self.real.sum(1)

        heads, _, head_size = position_keys[0].shape
        # (layers, rows, heads, slots, head size), and the keys have the last two the other way round.
        self.values = position_keys[0].new_zeros(len(position_keys), len(real), heads, 0, head_size)
        self.keys = self.values.mT
        self.reserve(int(self.slots(self.lengths).max()) + 1)
        slots, is_held = self._slots_of_columns()
        rows, columns = is_held.nonzero().unbind(1)
        for layer, key_value in enumerate(key_values):
            held = key_value.detach()[rows, columns].unflatten(1, (2, heads, head_size))
            self.keys[layer, rows, :, :, slots[is_held]] = held[:, 0]
            self.values[layer, rows, :, slots[is_held]] = held[:, 1]

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.real.shape[1]

    def reorder_cache(self, beam_idx: Tensor) -> None:
        self.real, self.lengths = self.real[beam_idx.cpu()], self.lengths[beam_idx.cpu()]
        rows = beam_idx.to(self.keys.device)
        self.keys, self.values = self.keys.index_select(1, rows), self.values.index_select(1, rows)

    def slots(self, positions: Tensor) -> Tensor:
        """Where the token at each position is kept while its segment lasts."""
        offsets = positions % self.segment_length
        return (positions - offsets).clamp(max=self.memory_length) + offsets

    def reserve(self, slots: int) -> None:
        if slots > self.values.shape[3]:
            rounded = math.ceil(slots / _SLOTS_PER_GROWTH) * _SLOTS_PER_GROWTH
            more = min(rounded, self.memory_length + self.segment_length) - self.values.shape[3]
            self.keys, self.values = F.pad(self.keys, (0, more)).contiguous(), F.pad(self.values, (0, 0, 0, more))

    def room_for(self, real: Tensor) -> int:
        """How many of these columns can come at once. Padding comes alone, and no row may pass a segment's end."""
        if real.shape[1] == 1 or not real.all():
            return 1
        return min(real.shape[1], self.segment_length - int((self.lengths % self.segment_length).max()))

    def advance(self, real: Tensor) -> None:
        """Count the real tokens of some columns. Padding's slot is overwritten by the next real token."""
        self.lengths = self.lengths + real.sum(1)
        # A row that has finished a segment keeps only the memory for its next.
        for row, length in enumerate(self.lengths.tolist()):
            if length % self.segment_length == 0 and length > self.memory_length and real[row, -1]:
                stop = int(self.slots(self.lengths[row] - 1)) + 1
                for states in (self.keys.mT[:, row], self.values[:, row]):
                    states[:, :, : self.memory_length] = states[:, :, stop - self.memory_length : stop].clone()

    def to(self, dtype: torch.dtype) -> None:
        """Keep keys and values in another precision."""
        self.keys, self.values = self.keys.to(dtype), self.values.to(dtype)

    def by_column(self, weights: Tensor, real: Tensor) -> Tensor:
        """Attention weights over slots, (rows, heads, span), as (rows, heads, 1, columns seen)."""
        slots, is_held = self._slots_of_columns()
        is_held = is_held & real[:, None]
        slots = slots.masked_fill(~is_held, 0).to(weights.device)[:, None].expand(-1, weights.shape[1], -1)
        return weights.gather(2, slots).masked_fill(~is_held.to(weights.device)[:, None], 0)[:, :, None]

    def _slots_of_columns(self) -> tuple[Tensor, Tensor]:
        """Each column's slot as the next token sees it, and whether that token sees the column at all."""
        next_slots = self.slots(self.lengths)[:, None]
        slots = self.real.cumsum(1) - 1 - self.lengths[:, None] + next_slots
        return slots, self.real & (slots >= 0) & (slots <= next_slots)


class CachedAttention(Attention):
    """A few new tokens for each row, (rows, time, width). They join the cache, and attend to what is there."""

    def __init__(self, cache: TransformerXLCache, time: int) -> None:
        super().__init__()
        slots = cache.slots(cache.lengths)[:, None] + torch.arange(time)  # (rows, time)
        self.span = int(slots.max()) + 1
        cache.reserve(self.span)
        self.layers = zip(cache.keys, cache.values, strict=True)
        _, rows, heads, _, _ = cache.values.shape
        self.new_slots: Any = slice(None), slice(self.span - 1, self.span)  # for (rows, slots, heads, head size)
        self.distances: Tensor | None = None
        # With one token, and every row at the same slot, the position keys are in the order of the slots already.
        if time > 1 or (rows > 1 and int(slots.min()) + 1 < self.span):
            slots = slots.to(cache.keys.device)
            self.new_slots = torch.arange(rows, device=slots.device)[:, None], slots
            # Where each slot's distance stands among the last `span` position keys. Past them, a slot is empty.
            distances = torch.arange(self.span - 1, 2 * self.span - 1, device=slots.device) - slots[:, None, :, None]
            self.distances = distances.clamp_(max=self.span).expand(rows, heads, time, self.span)

    def attend(self, inputs: AttentionInputs) -> Tensor:
        keys, values = next(self.layers)
        (rows, time, _), (heads, head_size) = inputs.query.shape, inputs.content_bias.shape
        key, value = inputs.key_value.detach().to(keys.dtype).view(rows, time, 2, heads, head_size).unbind(2)
        keys.permute(0, 3, 1, 2)[self.new_slots] = key
        values.transpose(1, 2)[self.new_slots] = value
        content_query, position_query = inputs.biased(inputs.query.view(rows * time, heads, head_size).transpose(0, 1))

        by_position = position_query.bmm(inputs.position_keys[:, -self.span :].mT)  # (heads, rows x time, span)
        by_position = by_position.view(heads, rows, time, self.span).transpose(0, 1)
        if self.distances is not None:
            by_position = F.pad(by_position, (0, 1), value=-math.inf).gather(3, self.distances)
        by_content = _mix_rows(content_query.unflatten(1, (rows, time)).transpose(0, 1), keys)
        weights = (by_content[..., : self.span] + by_position).softmax(-1)  # (rows, heads, time, span)
        self.weights.append(weights)
        return _mix_rows(weights, values).to(inputs.query.dtype).transpose(1, 2).reshape(rows, time, -1)


# Shortcuts for the CPU


def _mix_rows(weights: Tensor, tables: Tensor) -> Tensor:
    """`weights @ tables`, for the first rows of each table: as many as there are weights.

    On a CPU, thousands of tiny products are slow, but the same sums as a bag of embeddings run at memory speed.
    """
    (time, count), (height, width) = weights.shape[-2:], tables.shape[-2:]
    weights = weights.to(tables.dtype)
    if not tables.is_cpu or time > 1 or (len(tables) == 1 and tables.dtype == torch.float32):
        return weights @ tables[..., :count, :]
    first_rows = torch.arange(0, tables.numel() // width, height, dtype=torch.int32)
    rows = first_rows[:, None] + torch.arange(count, dtype=torch.int32)
    sums = F.embedding_bag(rows, tables.view(-1, width), mode="sum", per_sample_weights=weights.reshape(-1, count))
    return sums.view(*weights.shape[:-1], width)


def _call(layer: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """`layer(inputs)`, for a linear layer or whatever has taken its place, with large CPU products made faster."""
    if (
        _HAS_AVX512
        and not torch.compiler.is_compiling()
        and inputs.numel() * getattr(layer, "out_features", 0) > _LARGE_PRODUCT
        and inputs.is_cpu
        and inputs.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
    ):
        with _LinearAsConvolution():
            return layer(inputs)
    return layer(inputs)


class _LinearAsConvolution(TorchFunctionMode):
    """Runs `F.linear` as a 1 x 1 convolution, which uses AVX-512 where BLAS may not.

    A subclass of `nn.Linear` could do the same, but quantisation would pass it over.
    """

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is F.linear:
            func = self._linear
        return func(*args, **(kwargs or {}))

    @staticmethod
    def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if type(weight) not in (Tensor, nn.Parameter):  # a quantised weight brings its own product
            return F.linear(input, weight, bias)
        count = math.gcd(input.shape[:-1].numel(), 16)  # on one thread, torch takes its fast path for 16 images or more
        images = input.reshape(count, -1, 1, input.shape[-1]).permute(0, 3, 1, 2)
        return F.conv2d(images, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)


class _EarlyBackward(torch.autograd.Function):
    """Takes the loss's gradient on the way forward. Only if the logits get a gradient too is the work done again."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")  # type: ignore[untyped-decorator]
    def forward(ctx: Any, learn: Any, *weights: Tensor) -> tuple[Tensor, Tensor]:
        ctx.set_materialize_grads(False)
        ctx.learn, ctx.random_state = learn, torch.get_rng_state()
        logits, loss, ctx.gradients = learn(of_logits=None, of_loss=1)
        return logits, loss

    @staticmethod
    @torch.autograd.function.once_differentiable
    @torch.amp.custom_bwd(device_type="cpu")  # type: ignore[untyped-decorator]
    def backward(ctx: Any, of_logits: Tensor | None, of_loss: Any) -> Any:  # type: ignore[override]
        if of_logits is None:
            return None, *(gradient * of_loss for gradient in ctx.gradients)
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(ctx.random_state)  # for the same dropout
            return None, *ctx.learn(of_logits, 0 if of_loss is None else of_loss)[2]


def _dropout(inputs: Tensor, dropout: float) -> Tensor:
    """Torch draws a whole random word for each element on a CPU; this shares one among four."""
    if not dropout:
        return inputs
    if not inputs.is_cpu:
        return F.dropout(inputs, dropout)
    words = inputs.new_empty(math.ceil(inputs.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: inputs.numel()].view(inputs.shape)
    return inputs * draws.ge_(round(dropout * 2**16) - 2**15).to(inputs.dtype).div_(1 - dropout)
