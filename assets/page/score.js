// The running score. It counts each real example once, and only when both models have answered it.
export class Score {
  #tried = new Map();

  constructor(root) {
    this.root = root;
  }

  count({ scene, outcomes }, models, kind, titleOf) {
    const key = `${scene.city} ${scene.edition} ${scene.example}`;
    const own = this.#tried.get(key) ?? { outcomes: {}, chosen: kind === "hit" || kind === "miss" };
    outcomes.forEach((outcome, side) => outcome && (own.outcomes[models[side]] = outcome));
    this.#tried.set(key, own);

    const both = [...this.#tried.values()].filter((entry) => models.every((model) => entry.outcomes[model]));
    const rows = models.map((model, side) => {
      const all = both.map((entry) => entry.outcomes[model]);
      const within = (top) => `${all.filter(({ rank }) => rank && rank <= top).length}/${all.length}`;
      const error = all.length ? `${(all.reduce((sum, { km }) => sum + km, 0) / all.length).toFixed(1)} km` : "–";
      const row = document.createElement("tr");
      row.dataset.colour = side;
      for (const text of [titleOf(model), within(1), within(5), error]) row.insertCell().textContent = text;
      return row;
    });
    this.root.querySelector("tbody").replaceChildren(...rows);

    const chosen = both.filter((entry) => entry.chosen).length;
    const trained = both.filter((entry) => models.some((model) => entry.outcomes[model].trained)).length;
    this.root.querySelector(".note").textContent = [
      "Over the unedited examples that both models answered.",
      chosen ? `${chosen} chosen for the outcome.` : "",
      trained ? `${trained} from training data.` : "",
    ].join(" ");
  }
}
