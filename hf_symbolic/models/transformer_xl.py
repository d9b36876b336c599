"""Transformer-XL (Dai et al., 2019): relative attention over a segment and a memory of the ones before.

The layer, the body and the two heads come first. Then attention as it is defined (`PlainAttention`), two faster ways
to the same numbers (`BlockAttention` for whole rows, `CachedAttention` for decoding), and three shortcuts for a CPU.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from transformers import DynamicCache, GenerationMixin, GradientCheckpointingLayer, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPast, CausalLMOutputWithPast, SequenceClassifierOutput
from transformers.utils.generic import can_return_tuple

_NO_LABEL = -100
COLUMNS_PER_STEP, _CPU_QUERIES_PER_BLOCK = 32, 64
_MANY_TOKENS, _TOKEN_MULTIPLE, _LARGE_PRODUCT = 1024, 128, 2**23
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


class TransformerXLLayer(GradientCheckpointingLayer):
    def __init__(self, config: TransformerXLConfig) -> None:
        super().__init__()
        width, heads = config.hidden_size, config.num_attention_heads
        self.pre_norm = config.pre_norm
        self.query = nn.Linear(width, width, bias=False)
        self.key_value = nn.Linear(width, 2 * width, bias=False)
        self.position_key = nn.Linear(width, width, bias=False)
        self.content_bias = nn.Parameter(torch.zeros(heads, width // heads))
        self.position_bias = nn.Parameter(torch.zeros(heads, width // heads))
        self.attention_output = nn.Linear(width, width, bias=False)
        self.attention_norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, config.intermediate_size)
        self.contract = nn.Linear(config.intermediate_size, width)
        self.output_norm = nn.LayerNorm(width)
        self.dropout = _Dropout(config.dropout)

    def forward(self, hidden: Tensor, position_keys: Tensor, attention: "Attention") -> Tensor:
        inputs = self.attention_norm(hidden) if self.pre_norm else hidden  # (rows, time, width)
        query, key_value = _call(self.query, inputs), _call(self.key_value, inputs)
        # The memory has the same keys and values, but its gradient stops at this layer's input.
        if (memory := attention.remembered(hidden)) is not None:
            memory = _call(self.key_value, self.attention_norm(memory) if self.pre_norm else memory)
        given = AttentionInputs(query, key_value, memory, position_keys, self.content_bias, self.position_bias)
        hidden = hidden + self.dropout(_call(self.attention_output, attention.attend(given)))
        hidden = hidden if self.pre_norm else self.attention_norm(hidden)

        inner = _call(self.expand, self.output_norm(hidden) if self.pre_norm else hidden)
        inner = self.dropout(inner).relu()  # in this order, one tensor fewer is kept for the backward pass
        hidden = hidden + self.dropout(_call(self.contract, inner))
        return hidden if self.pre_norm else cast(Tensor, self.output_norm(hidden))


class TransformerXLPreTrainedModel(PreTrainedModel):
    config: TransformerXLConfig
    base_model_prefix = "model"
    supports_gradient_checkpointing = True
    _input_embed_layer = "embedding"

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        """Name the body and both heads in the saved `auto_map`, where the library names only this class."""
        if self.is_remote_code():
            stem, heads = "transformer_xl.TransformerXL", ("", "ForCausalLM", "ForSequenceClassification")
            self.config.auto_map = {f"AutoModel{head}": stem + (head or "Model") for head in heads}
        super().save_pretrained(*args, **kwargs)


class TransformerXLModel(TransformerXLPreTrainedModel):
    """The body, for rows of any length. Its `last_hidden_state` has `embedding_size`, and `hidden_states` the width.

    Segments are counted from each row's first real token, so a token's output does not depend on padding,
    nor on whether it is read whole or decoded from the cache.
    """

    _keys_to_ignore_on_load_unexpected = ["lm_head"]  # noqa: RUF012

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
        # Not in the head, because TRL multiplies the body's output by `lm_head.weight` itself.
        self.output_projection = nn.Linear(config.hidden_size, config.embedding_size, bias=False)
        self.dropout = _Dropout(config.dropout)
        self.post_init()

    @can_return_tuple  # type: ignore[untyped-decorator]
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        cache: Any = None,
        use_cache: bool | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> BaseModelOutputWithPast:
        if any(kwargs.get(name) is not None for name in ("past_key_values", "mems", "state")):
            raise TypeError("pass the state of an earlier call as `cache`")
        if (input_ids is None) == (inputs_embeds is None):
            raise ValueError("pass either input_ids or inputs_embeds")
        all_states = bool(kwargs.get("output_hidden_states", self.config.output_hidden_states))
        with_weights = kwargs.get("output_attentions", self.config.output_attentions)
        use_cache = self.config.use_cache and not self.training if use_cache is None else use_cache
        embeds = self.embedding(input_ids) if inputs_embeds is None else inputs_embeds  # (rows, columns, size)
        real = _real_tokens(attention_mask, embeds)

        if cache is None or isinstance(cache, DynamicCache):  # `generate` starts with an empty one of its own
            keys, is_exporting = self.position_keys(embeds), torch.compiler.is_exporting()
            # An exported program and a replica under nn.DataParallel can return only tensors.
            use_cache = use_cache and not is_exporting and not getattr(self, "_is_replica", False)
            attention = (PlainAttention if with_weights or is_exporting else BlockAttention)(self.config, real)
            attention.keeps_key_values = use_cache
            states = self._run_layers(embeds, keys, attention, all_states)
            cache = TransformerXLCache.of_prompt(real, attention.key_values, keys) if use_cache else None
        elif with_weights:
            raise ValueError("attention weights are of whole rows: pass no cache, or generate with use_cache=False")
        else:
            cache.make_room(embeds.shape[1])
            steps = [
                self.step(part, is_real, cache, all_states)
                for part, is_real in zip(*(each.split(COLUMNS_PER_STEP, 1) for each in (embeds, real)), strict=True)
            ]
            states = steps[0] if len(steps) == 1 else [torch.cat(parts, 1) for parts in zip(*steps, strict=True)]
        weights = tuple(attention.weights) if with_weights else None
        return BaseModelOutputWithPast(states[-1], cache, tuple(states[:-1]) or None, weights)

    def step(self, embeds: Tensor, real: Tensor, cache: "TransformerXLCache", all_states: bool = False) -> list[Tensor]:
        """Read a few more columns into a cache that has room for them."""
        return self._run_layers(embeds, cache.position_keys, CachedAttention(self.config, cache, real), all_states)

    def _run_layers(self, embeds: Tensor, keys: list[Tensor], attention: "Attention", all_states: bool) -> list[Tensor]:
        """The last hidden state, after all the others if `all_states`."""
        # Mixed precision would otherwise keep the sum over the layers in 16 bits.
        hidden = self.input_projection(attention.pack(embeds)).to(embeds.dtype)
        states = [self.dropout(hidden * self.config.hidden_size**0.5)]
        for layer, position_keys in zip(self.layers, keys, strict=True):
            states.append(layer(states[-1], position_keys, attention))
        states[-1] = self.final_norm(states[-1])
        states.append(self.output_projection(self.dropout(states[-1])))
        return [attention.unpack(state) for state in (states if all_states else states[-1:])]

    def position_keys(self, like: Tensor) -> list[Tensor]:
        """For each layer, (heads, distances, head size), from the longest distance down to 0."""
        width = self.config.hidden_size
        distances = torch.arange(self.config.memory_length + self.config.segment_length, -1, -1, device=like.device)
        angles = torch.outer(distances, 10000 ** -(torch.arange(0, width, 2, device=like.device) / width))
        sinusoids = self.dropout(torch.cat([angles.sin(), angles.cos()], dim=1).to(like.dtype))
        shape = len(distances), self.config.num_attention_heads, -1
        return [layer.position_key(sinusoids).view(shape).transpose(0, 1).contiguous() for layer in self.layers]


class TransformerXLForCausalLM(TransformerXLPreTrainedModel, GenerationMixin):
    """Predicts each next token."""

    _tied_weights_keys = {"lm_head.weight": "model.embedding.weight"}  # noqa: RUF012

    def __init__(self, config: TransformerXLConfig) -> None:
        super().__init__(config)
        self.model = TransformerXLModel(config)
        self.lm_head = nn.Linear(config.embedding_size, config.vocab_size)
        # Declaring this lets the Trainer load a checkpoint, which holds a tied table once, without a warning.
        self._keys_to_ignore_on_save = set(self._tied_weights_keys) if config.tie_word_embeddings else set()
        self.register_load_state_dict_pre_hook(_rename_format_1_weights)
        self.post_init()
        self.generation_config.update(do_sample=True, top_k=0)  # the library's top-k of 50 would truncate

    @can_return_tuple  # type: ignore[untyped-decorator]
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        cache: Any = None,
        labels: Tensor | None = None,
        use_cache: bool | None = None,
        inputs_embeds: Tensor | None = None,
        **kwargs: Any,
    ) -> CausalLMOutputWithPast:
        use_cache = use_cache if labels is None else bool(use_cache)
        body = self.model(input_ids, attention_mask, cache, use_cache, inputs_embeds, return_dict=True, **kwargs)
        hidden = body.last_hidden_state
        if labels is None or attention_mask is None or torch.compiler.is_exporting():
            logits = self.lm_head(hidden)  # (rows, columns, vocabulary)
            loss = None if labels is None else self.loss_function(logits, labels, self.config.vocab_size, **kwargs)
        else:  # spend nothing on padding, which is much of a batch of random tunes
            targets = kwargs.pop("shift_labels", F.pad(labels[:, 1:], (0, 1), value=_NO_LABEL))
            places = (_real_tokens(attention_mask, hidden) | (targets != _NO_LABEL)).flatten().nonzero()[:, 0]
            logits = self.lm_head(_take(hidden, _round_up(places)))  # (1, tokens, vocabulary)
            targets = F.pad(targets.flatten()[places], (0, logits.shape[1] - len(places)), value=_NO_LABEL)
            loss = self.loss_function(logits, None, self.config.vocab_size, shift_labels=targets, **kwargs)
            logits = _put_back(logits, places, labels.shape)
        return CausalLMOutputWithPast(loss, logits, body.cache, body.hidden_states, body.attentions)


class TransformerXLForSequenceClassification(TransformerXLPreTrainedModel):
    """Labels or scores a whole row, from the mean of its tokens' states."""

    def __init__(self, config: TransformerXLConfig) -> None:
        super().__init__(config)
        self.model = TransformerXLModel(config)
        self.score = nn.Linear(config.embedding_size, config.num_labels or 0)
        self.accepts_loss_kwargs = False  # the loss is a mean over rows, so the Trainer scales it when accumulating
        self.post_init()

    @can_return_tuple  # type: ignore[untyped-decorator]
    def forward(
        self, input_ids: Tensor | None = None, attention_mask: Tensor | None = None, labels: Any = None, **kwargs: Any
    ) -> SequenceClassifierOutput:
        body = self.model(input_ids, attention_mask, **kwargs | {"use_cache": False, "return_dict": True})
        real = _real_tokens(attention_mask, body.last_hidden_state)[:, :, None]
        logits = self.score((body.last_hidden_state * real).sum(1) / real.sum(1).clamp(min=1))
        loss = None if labels is None else self.loss_function(labels=labels, pooled_logits=logits, config=self.config)
        return SequenceClassifierOutput(loss, logits, body.hidden_states, body.attentions)


def _rename_format_1_weights(_: nn.Module, weights: dict[str, Tensor], prefix: str, *__: Any) -> None:
    """Checkpoints of format 1 name the body's weights without `model.`."""
    for name in [name.removeprefix(prefix) for name in weights if name.startswith(prefix)]:
        if not name.startswith(("model.", "lm_head.")):
            weights[f"{prefix}model.{name}"] = weights.pop(prefix + name)


def _real_tokens(attention_mask: Tensor | None, states: Tensor) -> Tensor:
    """Which of these columns are not padding. While decoding, the mask covers the past too."""
    if attention_mask is None:
        return states.new_ones(states.shape[:2], dtype=torch.bool)
    return attention_mask[:, -states.shape[1] :].to(states.device, torch.bool)


class Attention:
    """How one pass through the layers lays out its tokens and attends. Each layer calls `attend` once, in order."""

    def __init__(self) -> None:
        self.key_values: list[Tensor] = []  # each layer's, to start a cache from
        self.weights: list[Tensor] = []
        self.keeps_key_values = False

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
        in_reach = (self.distances >= 0) & (of_key >= segment_start - config.memory_length)
        self.visible = in_reach & real[:, None, None, :] & real[:, None, :, None]

    def remembered(self, hidden: Tensor) -> Tensor:
        return hidden.detach()

    def attend(self, inputs: AttentionInputs) -> Tensor:
        assert inputs.memory is not None
        states = torch.cat([inputs.query, inputs.key_value, inputs.memory], dim=2).unflatten(2, (5, self.heads, -1))
        query, keys, values, memory_keys, memory_values = states.permute(2, 0, 3, 1, 4)  # (rows, heads, columns, size)
        content_query, position_query = inputs.biased(query)

        by_content = torch.where(self.in_memory, content_query @ memory_keys.mT, content_query @ keys.mT)
        by_distance = position_query @ inputs.position_keys.flip(1).mT  # (rows, heads, queries, distances)
        distances = self.distances.masked_fill(~self.visible, 0).expand_as(by_content)
        scores = by_content + by_distance.gather(3, distances)  # (rows, heads, queries, keys)
        weights = scores.masked_fill(~self.visible, torch.finfo(scores.dtype).min).softmax(-1) * self.visible

        from_segment = weights.masked_fill(self.in_memory, 0) @ values
        from_memory = weights.masked_fill(~self.in_memory, 0) @ memory_values
        self.key_values.append(inputs.key_value)
        self.weights.append(weights)
        return torch.transpose(from_segment + from_memory, 1, 2).flatten(2)


def _take(states: Tensor, places: Tensor) -> Tensor:
    """From (rows, columns, size) to (1, places, size). Places count along one row after another."""
    return states.flatten(0, 1).index_select(0, places)[None]


def _put_back(packed: Tensor, places: Tensor, shape: torch.Size) -> Tensor:
    """The reverse of `_take`, with zeros in the other places. Any spare tokens at the end are dropped."""
    size = packed.shape[-1]
    return packed.new_zeros(shape.numel(), size).index_copy_(0, places, packed[0, : len(places)]).view(*shape, size)


def _round_up(indices: Tensor) -> Tensor:
    """Add spare indices to a long list, so that batches share sizes. A CPU compiles a product for each new size."""
    return indices if len(indices) < _MANY_TOKENS else F.pad(indices, (0, -len(indices) % _TOKEN_MULTIPLE))


def _head_by_head(blocks: list[Tensor], heads: int) -> Tensor:
    """Where the heads of these tokens stand in (tokens x heads, head size): block by block, and then head by head."""
    return torch.cat([(tokens * heads + torch.arange(heads)[:, None, None]).flatten() for tokens in blocks])


class BlockAttention(Attention):
    """Packs the real tokens into one row, and attends in small blocks. Padding and unseen keys then cost little."""

    def __init__(self, config: TransformerXLConfig, real: Tensor) -> None:
        super().__init__()
        self.config, self.shape = config, real.shape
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
        queries = _head_by_head([keys[:, -is_real.shape[1] :] for keys, is_real in self.blocks], heads)
        real_outputs = torch.cat([is_real.repeat(heads, 1).flatten() for _, is_real in self.blocks]).nonzero()[:, 0]
        outputs = queries.new_zeros(len(self.packed_places) * heads).scatter_(0, queries[real_outputs], real_outputs)
        self.query_places, self.output_places = queries.to(device), outputs.to(device)
        self.key_value_places = _head_by_head([keys for keys, _ in self.blocks], 2 * heads).to(device)

    def _plan(self, lengths: Tensor, remembered_lengths: Tensor) -> list[tuple[Tensor, Tensor]]:
        """A block is the same few positions in every row that reaches them; a row that ends repeats its last token.

        Each has its keys, (rows, span), numbered through the packed tokens and then on through the memory.
        The last of them are its queries, and (rows, time) says which of those are not repeats.
        """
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
                blocks.append((keys, torch.arange(start, stop) <= last))
        return blocks

    def pack(self, padded: Tensor) -> Tensor:
        return _take(padded, self.packed_places)

    def unpack(self, packed: Tensor) -> Tensor:
        return _put_back(packed, self.places, self.shape)

    def remembered(self, hidden: Tensor) -> Tensor | None:
        return _take(hidden.detach(), self.remembered_tokens) if self.has_memory else None

    def attend(self, inputs: AttentionInputs) -> Tensor:
        key_value = inputs.key_value
        if self.keeps_key_values:
            self.key_values.append(self.unpack(key_value.detach()))
        if not len(self.places):
            return inputs.query
        if inputs.memory is not None:
            key_value = torch.cat([key_value, inputs.memory], dim=1)
        heads, head_size = inputs.content_bias.shape
        queries = inputs.query.reshape(-1, head_size).index_select(0, self.query_places)
        key_values = key_value.reshape(-1, head_size).index_select(0, self.key_value_places)
        queries = queries.split([heads * is_real.numel() for _, is_real in self.blocks])
        key_values = key_values.split([heads * keys.numel() for keys, _ in self.blocks for _ in range(2)])
        shapes = [(*is_real.shape, keys.shape[1]) for keys, is_real in self.blocks]
        parts = zip(shapes, queries, key_values[::2], key_values[1::2], strict=True)
        outputs = torch.cat([self._attend_block(inputs, *of_block) for of_block in parts])
        return outputs.index_select(0, self.output_places).view_as(inputs.query)

    def _attend_block(self, inputs: AttentionInputs, shape: Any, query: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        heads, (rows, time, span) = self.config.num_attention_heads, shape
        content_query, position_query = inputs.biased(query.view(heads, rows * time, -1))
        keys, values = keys.view(heads * rows, span, -1), values.view(heads * rows, span, -1)

        by_distance = position_query.bmm(inputs.position_keys[:, -span - 1 :].mT)  # (heads, rows x time, span + 1)
        # With one spare column, reading the table back in shorter rows shifts each query to its own distances.
        by_position = by_distance.view(heads * rows, -1)[:, time:].view(-1, time, span)
        future = by_position.new_full((time, span), -math.inf).triu_(span - time + 1)
        scores = (by_position + future).baddbmm_(content_query.view(heads * rows, time, -1), keys.mT)
        return scores.softmax(-1).bmm(values).flatten(0, 1)  # (heads x rows x time, head size)


@dataclass
class TransformerXLCache:
    """Each row's latest keys and values, in a ring of slots: the token at position p is in slot p % slots."""

    lengths: Tensor  # (rows,), the real tokens so far
    keys: list[Tensor]  # (rows, heads, slots, head size) for each layer
    values: list[Tensor]
    position_keys: list[Tensor]
    columns_seen: int = 0
    is_compileable = is_croppable = False
    is_linear = (False,)  # transformers 5.24 asks

    @classmethod
    def of_prompt(cls, real: Tensor, key_values: list[Tensor], position_keys: list[Tensor]) -> "TransformerXLCache":
        """`key_values` has (rows, columns, 2 x width) for each layer."""
        heads, distances, _ = position_keys[0].shape
        slots, lengths = min(real.shape[1], distances + COLUMNS_PER_STEP), real.sum(1)
        positions = lengths[:, None] - 1 - (lengths[:, None] - 1 - torch.arange(slots, device=real.device)) % slots
        columns = torch.searchsorted(real.cumsum(1), positions + 1)[:, :, None]  # (rows, slots, 1)
        held = [each.detach().take_along_dim(columns, 1).unflatten(2, (2, heads, -1)) for each in key_values]
        keys, values = ([each[:, :, half].transpose(1, 2).contiguous() for each in held] for half in (0, 1))
        return cls(lengths, keys, values, [each.detach() for each in position_keys], real.shape[1])

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.columns_seen

    def reorder_cache(self, beam_idx: Tensor) -> None:
        rows = beam_idx.to(self.lengths.device)
        self.lengths = self.lengths[rows]
        self.keys, self.values = ([each.index_select(0, rows) for each in half] for half in (self.keys, self.values))

    def make_room(self, columns: int) -> None:
        """The ring grows until it holds all that a step can see. Only then does it start to overwrite."""
        self.columns_seen += columns
        slots, most = self.keys[0].shape[2], self.position_keys[0].shape[1] + COLUMNS_PER_STEP
        if slots < min(self.columns_seen, most):
            more = 0, 0, 0, min(self.columns_seen + COLUMNS_PER_STEP, most) - slots
            self.keys, self.values = ([F.pad(each, more) for each in half] for half in (self.keys, self.values))


class CachedAttention(Attention):
    """A few new tokens for each row, (rows, time, width). They join the cache, and attend to what is there."""

    def __init__(self, config: TransformerXLConfig, cache: TransformerXLCache, real: Tensor) -> None:
        super().__init__()
        self.layers = zip(cache.keys, cache.values, strict=True)
        rows, heads, slots, _ = cache.keys[0].shape
        counts = real.long().cumsum(1)
        # Padding goes to the slot after the row's last token, which is the next to be overwritten.
        positions = cache.lengths[:, None] + torch.where(real, counts - 1, counts[:, -1:])
        positions = positions[:, None, :, None]  # (rows, 1, time, 1)
        cache.lengths = cache.lengths + counts[:, -1]

        numbers = partial(torch.arange, device=real.device)
        ring = numbers(slots)[-1] + 1  # as a tensor, for the ONNX exporter
        self.places = numbers(rows)[:, None, None], numbers(heads)[:, None], positions[..., 0] % ring
        distances = (positions - numbers(slots)) % ring  # (rows, 1, time, slots)
        farthest = positions.minimum(positions % config.segment_length + config.memory_length)
        self.mask = torch.where(distances > farthest, -math.inf, 0.0)
        # The position keys run from the longest distance down.
        longest = config.segment_length + config.memory_length
        self.distances = (longest - distances.minimum(farthest)).expand(-1, heads, -1, -1)

    def attend(self, inputs: AttentionInputs) -> Tensor:
        keys, values = next(self.layers)
        query, key, value = (
            each.reshape(*each.shape[:2], *inputs.content_bias.shape).transpose(1, 2)  # (rows, heads, time, head size)
            for each in (inputs.query, *inputs.key_value.detach().to(keys.dtype).chunk(2, dim=2))
        )
        keys.index_put_(self.places, key)
        values.index_put_(self.places, value)
        content_query, position_query = inputs.biased(query)
        by_position = (position_query @ inputs.position_keys.transpose(1, 2)).gather(3, self.distances)
        scores = content_query @ keys.transpose(2, 3) + by_position + self.mask  # (rows, heads, time, slots)
        return (scores.softmax(-1).to(values.dtype) @ values).transpose(1, 2).flatten(2)


def _call(layer: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """`layer(inputs)`, for a linear layer or whatever has taken its place, with large CPU products made faster."""
    is_large = not torch.compiler.is_compiling() and inputs.numel() * getattr(layer, "out_features", 0) > _LARGE_PRODUCT
    if is_large and _HAS_AVX512 and inputs.is_cpu and not torch.is_autocast_enabled("cpu"):
        with _LinearAsConvolution():
            return layer(inputs)
    return layer(inputs)


class _LinearAsConvolution(TorchFunctionMode):
    """Runs `F.linear` as a 1 x 1 convolution, which uses AVX-512 where BLAS may not."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        weight = args[1] if func is F.linear and not kwargs else None
        if type(weight) not in (Tensor, nn.Parameter) or args[1].dtype != torch.float32:  # such as a quantised weight
            return func(*args, **(kwargs or {}))
        input, weight, *bias = args
        count = math.gcd(input.shape[:-1].numel(), 16)  # on one thread, torch takes its fast path for 16 images or more
        images = input.reshape(count, -1, 1, input.shape[-1]).permute(0, 3, 1, 2)
        return F.conv2d(images, weight[:, :, None, None], *bias).permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)


class _Dropout(nn.Dropout):
    """Torch draws a whole random word for each element on a CPU; this shares one among four."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and self.p and input.is_cpu):
            return F.dropout(input, self.p) if self.training else input
        words = input.new_empty(math.ceil(input.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: input.numel()].view(input.shape)
        return input * draws.ge_(round(self.p * 2**16) - 2**15).to(input.dtype).div_(1 - self.p)
