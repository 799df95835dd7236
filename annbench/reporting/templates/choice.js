const controls = document.getElementById("controls");
const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
const number = (value) =>
  value.toLocaleString("en", value < 100 ? { minimumSignificantDigits: 3, maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

function limits() {
  const given = (name, otherwise) => (controls?.elements[name].value ? +controls.elements[name].value : otherwise);
  return { recall: given("recall", 0), memory: given("memory", 1e300), latency: given("latency", 1e300), build: given("build", 1e300) };
}

function isWithin(setting, { recall, ...most }) {
  // A figure that was not measured passes only where there is no limit.
  return setting.recall >= recall && Object.entries(most).every(([name, limit]) => (setting[name] ?? 1e300) <= limit);
}

function fill(card, arena, way, allowed) {
  const ranked = allowed.filter((each) => each[way.speed]).sort((a, b) => b[way.speed] - a[way.speed]);
  const [best] = ranked;
  const facts = {};
  if (best) {
    const rivals = [arena.settings[arena.baseline], ranked.find((each) => each.name !== best.name)];
    const speeds = new Map(rivals.filter((each) => each?.[way.speed] && each.name !== best.name).map((each) => [each.name, each[way.speed]]));
    facts.Speed = `${number(best[way.speed])} queries/s`;
    facts.Against = [...speeds].map(([name, speed]) => `${number(best[way.speed] / speed)}x ${name}`).join(", ") || "no rival";
  }
  card.querySelector("h3 span").textContent = way.title;
  card.querySelector("h3 strong").textContent = best?.name ?? "Nothing is within these limits";
  card.querySelector("dl").replaceChildren(
    ...Object.entries({ ...facts, ...best?.facts }).flatMap(([name, text]) => [element("dt", name), element("dd", text)]),
  );
  card.querySelector(".code").hidden = !best;
  card.querySelector("pre").textContent = best ? best.code : "";
  card.querySelector(".copy").textContent = "Copy";
}

function choose() {
  const place = +(controls.elements.scenario?.value ?? 0);
  const [arena, own] = [data.arenas[place], limits()];
  const allowed = arena.settings.filter((setting) => isWithin(setting, own));
  for (const [at, card] of all(".card").entries()) {
    card.hidden = at >= arena.ways.length;
    if (!card.hidden) fill(card, arena, arena.ways[at], allowed);
  }
  for (const part of all("[data-arena]")) part.classList.toggle("elsewhere", +part.dataset.arena !== place);
  for (const view of views) limit(view);
}

function limit(view) {
  for (const [name, value] of Object.entries(limits())) view.signal(name, value);
  return view.runAsync();
}

if (controls) {
  const cards = document.querySelector(".cards");
  if (cards.children.length < 2) cards.append(cards.firstElementChild.cloneNode(true));
  controls.oninput = choose;
  controls.onsubmit = (event) => event.preventDefault();
  choose();
}
for (const button of all(".copy")) {
  button.onclick = async () => {
    const code = button.nextElementSibling;
    getSelection().selectAllChildren(code);
    const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
    button.textContent = copied ? "Copied" : "Selected: copy it now";
  };
}
