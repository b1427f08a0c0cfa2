"""A checkpoint's model card."""

from typing import Any

from galm.settings import Settings

CARD = """\
---
base_model: {backbone}
library_name: galm
tags: [next-poi-recommendation, lora, 4-bit]
---

# A GA-LLM checkpoint

It predicts the place that a person checks in at next. A LoRA adapter over {layers} of
`{backbone}`, in NF4, {reads}.

```python
import galm

model = galm.load("THIS/FOLDER")  # or its name on the Hub
model.predict(galm.read("visits.csv"), galm.open_city("sample"), at="2024-09-11 12:30")
```

## Data

| City | Training check-ins | Last one (UTC) |
|---|---|---|
{cities}

Trained on {hardware}{command}{rescoring}

## Credit

The methods are those of "Geography-Aware Large Language Models for Next POI Recommendation" (GA-LLM) and of LLM4POI
(Li et al., 2024). These weights are not their authors'. Where a city above is one of the public benchmarks:
Foursquare data, Yang, Zhang, Zheng and Yu, IEEE TSMC 45(1), 2015; Gowalla data, Cho, Myers and Leskovec, KDD 2011;
the New York split, Yang, Liu and Zhao, SIGIR 2022. They are research data with no stated licence.

## Limits

- It ranks the places in a city's store and in the person's own history, and no others.
- It mostly predicts returns, and seldom finds a place that is new to the person.
- Its probabilities were learnt on places with ten or more check-ins; on unfiltered data they may be too confident.
- It holds no check-ins, and knows POIs by a hash of their ids. Weights can still reflect what they were trained on.
- Where people go is sensitive. Do not use it to follow anybody without their consent.
"""


def model_card(settings: Settings, training: dict[str, Any]) -> str:
    architecture = settings.architecture
    reads = "reads one soft token a check-in, and a pointer ranks every place in one pass"
    return CARD.format(
        backbone=architecture.backbone,
        layers="all layers" if architecture.depth is None else f"the first {architecture.depth} layers",
        reads=reads
        if architecture.pointer
        else "reads the check-ins as text and writes the next place's id"
        + ". A small head then rescores its likeliest ids" * architecture.rescoring,
        cities="\n".join(
            f"| {city['name']}{' (simulated)' * city['simulated']} | {city['check_ins']:,} | {city['until']} |"
            for city in training["cities"]
        ),
        hardware=training["hardware"],
        command=f" with `{training['command']}`." if training["command"] else ".",
        rescoring=f" The head was trained on {head['hardware']}." if (head := training.get("rescoring")) else "",
    )
