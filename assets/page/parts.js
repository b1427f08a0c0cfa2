// Puts the server's HTML in place, without pulling a field from under someone who is typing in it.
export class Parts {
  #held = new Map();

  constructor(root) {
    this.root = root;
    root.addEventListener("focusout", ({ target }) => {
      const part = target.closest("[data-part]");
      if (!part || target.tagName !== "INPUT") return;
      // The field goes back to the server's value, unless a change is on its way. The wait lets a click land first.
      setTimeout(() => {
        if (this.#typingIn(part)) return;
        if (this.#held.has(part)) this.fill(part.dataset.part, this.#held.get(part));
        else for (const input of part.querySelectorAll("input")) input.value = input.defaultValue;
      }, 250);
    });
  }

  fill(name, html) {
    const part = this.root.querySelector(`[data-part="${name}"]`);
    if (this.#typingIn(part)) return void this.#held.set(part, html);
    this.#held.delete(part);
    part.innerHTML = html;
  }

  #typingIn(part) {
    return document.activeElement.tagName === "INPUT" && part.contains(document.activeElement);
  }
}
