"""Constrained decoding: the model writes a POI's id digit by digit.

Ids are numbers of one length, so their trie is a sorted list: a prefix is valid when an id lies in its range.
Logits are computed for the ten digits alone.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from galm.model.encoder import Encoder

IMPOSSIBLE = -1e9


def continuations(prefixes: Tensor, left: Tensor | int, ids: Tensor) -> Tensor:
    """[..., 10]: whether one of the sorted `ids` starts with a prefix and that digit, which `left` more follow."""
    unit = 10 ** torch.as_tensor(left, device=ids.device)[..., None]
    bounds = (prefixes[..., None] * 10 + torch.arange(11, device=ids.device)) * unit
    return torch.searchsorted(ids, bounds).diff() > 0


def next_digits(logits: Tensor, prefixes: Tensor, left: Tensor | int, ids: Tensor | None) -> Tensor:
    """[..., 10] log-probabilities of the digit after `prefixes`. Without `ids`, every number is valid."""
    return (logits if ids is None else logits.masked_fill(~continuations(prefixes, left, ids), IMPOSSIBLE)).log_softmax(
        -1
    )


def spelling_loss(
    hidden: Tensor, logits: Callable[[Tensor], Tensor], spots: Tensor, digits: int, ids: Tensor | None
) -> Tensor:
    """The negative log-likelihood of each number. `spots` is [numbers, 3]: text, position of the first digit, value."""
    text, position, number = spots[:, :, None].unbind(1)
    step = torch.arange(digits, device=hidden.device)
    left = digits - 1 - step
    log_digits = next_digits(logits(hidden[text, position - 1 + step]), number // 10 ** (left + 1), left, ids)
    return -log_digits.gather(-1, (number // 10**left % 10)[..., None]).sum((1, 2))


def best(scores: Tensor, count: int) -> Tensor:
    """A mask of each row's `count` highest log-probabilities, without the impossible ones."""
    top = scores.topk(min(count, scores.shape[1]))
    return torch.zeros_like(scores, dtype=torch.bool).scatter(1, top.indices, top.values > IMPOSSIBLE / 2)


def beam_search(
    encoder: Encoder,
    prompts: Tensor,
    lengths: Tensor,
    digits: int,
    ids: Tensor,
    wanted: list[Tensor],
    beams: int,
    others: int = 0,
) -> tuple[Tensor, Tensor]:
    """The likeliest of each prompt's `wanted` ids [prompts, beams], and their probabilities among all `ids`.

    The `others` likeliest of all ids are found too, wanted or not.

    All beams share one prefill and one cache: each new digit is appended to the same sequence, under a mask that
    shows it only the prompt and its own prefix. A beam that is left over has probability 0.
    """
    backbone, count, device = encoder.backbone, len(prompts), prompts.device
    each = torch.arange(count, device=device)[:, None]
    output = encoder(prompts, use_cache=True)
    hidden = output.last_hidden_state[each, lengths[:, None] - 1]  # [prompts, beams, width]
    sees = torch.arange(prompts.shape[1], device=device) < lengths[:, None, None]  # [prompts, beams, cached]
    prefixes, scores = torch.zeros_like(each), torch.zeros(count, 1, device=device)
    digit_tokens = backbone.embed(backbone.digits)
    for left in reversed(range(digits)):
        extended = scores[..., None] + next_digits(backbone.digit_logits(hidden), prefixes, left, ids)
        useful = torch.stack([continuations(own, left, goal) for own, goal in zip(prefixes, wanted, strict=True)])
        extended = extended.flatten(1)
        kept = best(extended.masked_fill(~useful.flatten(1), IMPOSSIBLE), beams) | best(extended, others)
        width = max(1, int(kept.sum(1).max()))
        scores, chosen = extended.masked_fill(~kept, IMPOSSIBLE).topk(width)
        parent, digit = chosen // 10, chosen % 10
        prefixes = prefixes[each, parent] * 10 + digit
        if left:
            itself = torch.eye(width, dtype=torch.bool, device=device).expand(count, -1, -1)
            sees = torch.cat([sees[each, parent], itself], -1)
            hidden = encoder(
                digit_tokens[digit],
                use_cache=True,
                cache=output.cache,
                attention_mask=torch.where(sees, 0.0, -torch.inf)[:, None].to(backbone.dtype),
                position_ids=(lengths[:, None] + digits - 1 - left).expand_as(digit),
            ).last_hidden_state
    return prefixes, scores.exp()
