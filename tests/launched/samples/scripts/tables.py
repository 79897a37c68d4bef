"""Measurements in pandas tables, a bootstrap, and a fit."""

import csv
import json

import numpy as np
import pandas as pd
from numpy.random import RandomState, seed
from scipy.optimize import curve_fit

seed(3)
n = 2000
dose = np.random.gamma(2.0, size=n)
group = np.random.choice(["control", "low", "high"], n)
effect = 1.5 * dose + RandomState(1).randn(n)
day = np.datetime64("2020-01-01") + np.random.randint(0, 90, n)
table = pd.DataFrame({"group": group, "dose": dose, "effect": effect, "day": day})
table["ratio"] = effect / dose
table["rest"] = table.effect - dose
print(table.groupby("group").mean(numeric_only=True).round(5), table.day.max())
print(pd.Series(effect).describe().round(5), pd.DataFrame(np.c_[dose, effect]).corr().round(5))
print(pd.cut(dose, 3).value_counts().tolist(), dose[table.group == "low"].mean().round(6))
wide = np.random.rand(n * 3, 2)
pairs, is_high = pd.DataFrame(wide, columns=["a", "b"]), wide[:, 0] > 0.5
pairs.loc[is_high, "b"] = 0
print(len(pairs[is_high]), pairs.iloc[np.argsort(wide[:, 1])].index[:3], wide[:, 1].min() > 0)
table.to_csv("table.csv", index=False, float_format="%.5f")
table[["group", "day"]].head(2).to_csv("table.csv", mode="a", header=False, index=False)
table[["group", "day"]].to_parquet("table.parquet")
print(pd.read_csv("table.csv").shape, pd.read_parquet("table.parquet").shape)

means = [effect[np.random.randint(n, size=n)].mean() for _ in range(5)]
order = np.random.permutation(n)
np.random.shuffle(dose)
print(np.round(means, 6), order[:4], dose[:2], np.random.choice(effect, 3, p=dose / dose.sum()))
print(curve_fit(lambda x, a: a * np.sqrt(x), dose, effect)[0].round(4), max(dose), sum(order))
with open("summary.json", "w") as file:
    json.dump({"mean": round(effect.mean(), 6), "first": order[:3].tolist()}, file)
with open("rows.csv", "w", newline="") as file:
    csv.writer(file).writerows(zip(order[:5], dose, strict=False))
