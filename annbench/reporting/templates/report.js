const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const legend = all(".legend [data-algorithm]");
const search = Object.assign(document.createElement("input"), {
  type: "search",
  placeholder: "Find by name or parameter",
  ariaLabel: "Find by name or parameter",
});
const data = JSON.parse(document.getElementById("data").textContent);
const views = [];
let hidden = [];

function filterRows() {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const row of all("tr[data-algorithm]")) {
    // Figures are left out, since "0.98" would also match a latency. The controls limit those.
    row.words ??= all("td:not([data-value])", row).map((cell) => cell.textContent.toLowerCase()).join(" ");
    const found = !row.closest("#all-settings") || words.every((word) => row.words.includes(word));
    row.hidden = hidden.includes(row.dataset.algorithm) || !found;
  }
}

function hide(algorithms) {
  hidden = algorithms;
  for (const entry of legend) entry.ariaPressed = !hidden.includes(entry.dataset.algorithm);
  for (const button of all(".show-all")) button.hidden = hidden.length === 0;
  for (const view of views) view.signal("hidden", hidden).runAsync();
  filterRows();
}

function sortBy(header) {
  const numeric = header.classList.contains("number");
  const descending = header.ariaSort ? header.ariaSort === "ascending" : numeric;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = descending ? "descending" : "ascending";
  const collator = new Intl.Collator("en", { numeric: true });
  const body = header.closest("table").tBodies[0];
  const rows = [...body.rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[header.cellIndex]);
    if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent; // empty last
    const order = numeric
      ? a.dataset.value - b.dataset.value
      : collator.compare(a.textContent, b.textContent);
    return descending ? -order : order;
  });
  body.append(...rows);
}

for (const entry of legend) {
  const name = entry.dataset.algorithm;
  const others = (names) => names.filter((other) => other !== name);
  entry.onclick = () => hide(hidden.includes(name) ? others(hidden) : [...hidden, name]);
  entry.ondblclick = () => hide(others(legend.map((each) => each.dataset.algorithm)));
}
for (const button of all(".show-all")) button.onclick = () => hide([]);
for (const header of all("th")) header.onclick = () => sortBy(header);
search.oninput = filterRows;
document.querySelector("#all-settings h2")?.after(search);

const root = document.documentElement;
document.getElementById("theme").onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
};
