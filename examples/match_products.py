"""Match a shop's products with a supplier's, from a few pairs that are known. It needs pandas.

The lists are made up. Both name a brand, a kind and a model number, but in their own ways. Their
notes are chosen at random, so the model has to learn to ignore them.
"""

import numpy as np
import pandas as pd

from knntools import PairNCA

rng, n = np.random.default_rng(0), 600
brands = rng.choice(["Arden", "Bellwether", "Corvid", "Dunlin", "Ember"], n)
kinds = rng.choice(["kettle", "toaster", "blender", "radio"], n)
series, numbers = rng.choice(["AX", "BT", "CR"], n), rng.integers(100, 400, n)
prices = rng.lognormal(4, 0.5, n)
words = ["".join(rng.choice(list("abcdefghiklmnoprstu"), 7)) for _ in range(15)]


def notes() -> list[str]:
    return [" ".join(rng.choice(words, 6)) for _ in range(n)]


products = list(zip(brands, kinds, series, numbers, strict=True))
shop = pd.DataFrame({"name": [f"{b} {k} {s}-{m}" for b, k, s, m in products], "price": prices})
supplier = pd.DataFrame({"name": [f"{s}{m} {k.upper()} ({b[:4]})" for b, k, s, m in products]})
supplier["price"] = prices * rng.normal(1, 0.03, n)
shop["notes"], supplier["notes"] = notes(), notes()
supplier = supplier[:400]  # so the shop's last 200 products have no partner

both, known = pd.concat([shop, supplier]), [(row, n + row) for row in range(100)]
for title, pairs in ("no pairs", None), ("100 pairs", known):
    model = PairNCA(random_state=0).fit(both, pairs)
    probabilities, indices = (each[100:, 0] for each in model.match(shop, supplier))
    is_right, is_sure = indices == np.arange(100, n), probabilities > 0.9
    print(f"With {title}, {is_right[:300].mean():.0%} of the other partners come first.")
    print(f"  Of {is_sure.sum()} matches above 0.9, {np.sum(is_sure & ~is_right)} are wrong.")
print(pd.Series(model.feature_importances_, both.columns).round(2).to_string())
