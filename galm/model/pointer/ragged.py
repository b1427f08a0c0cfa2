"""Gathering and summing over lists of unequal length, kept end to end."""

from torch import Tensor


def pick(table: Tensor, index: Tensor) -> Tensor:
    """`table[index]`, with a much faster backward pass."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])


def total(values: Tensor, group: Tensor, groups: int) -> Tensor:
    """The sum of `values` in each group."""
    return values.new_zeros(groups, *values.shape[1:]).index_add(0, group, values)


def reshared(values: Tensor, weights: Tensor, group: Tensor, groups: int) -> Tensor:
    """Each group's sum of `values`, shared out anew in proportion to `weights`."""
    return weights * (total(values, group, groups) / total(weights, group, groups))[group]
