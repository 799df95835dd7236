const tooltip = document.getElementById("tooltip");
const REACH = 24; // pixels, so that a finger will do

function marksOf(chart) {
  return all(".mark-symbol.role-mark path", chart).map((path) => {
    const box = path.getBoundingClientRect();
    return { x: box.x + box.width / 2, y: box.y + box.height / 2, datum: path.__data__.datum };
  });
}

function explain(mark) {
  tooltip.hidden = !mark;
  if (!mark) return;
  const list = document.createElement("dl");
  list.append(...Object.entries(mark.datum.tip).flatMap(([name, text]) => [element("dt", name), element("dd", text)]));
  tooltip.replaceChildren(list);
  const left = Math.max(4, Math.min(mark.x + 12, root.clientWidth - tooltip.offsetWidth - 4));
  Object.assign(tooltip.style, { left: `${left + scrollX}px`, top: `${mark.y + 14 + scrollY}px` });
}

function nearest(chart, { clientX, clientY }) {
  // Of two marks in nearly one place, the one on the line is meant.
  const gap = (mark) => Math.hypot(mark.x - clientX, mark.y - clientY) + (mark.datum.best ? 0 : 4);
  return marksOf(chart).filter((mark) => gap(mark) < REACH).sort((a, b) => gap(a) - gap(b))[0];
}

document.addEventListener("pointerdown", (event) => event.target.closest?.(".chart") || explain());
for (const [place, chart] of all(".chart").entries()) {
  const spec = data.specs[place];
  Object.assign(spec, { width: "container", background: null, autosize: { type: "fit-x", contains: "padding", resize: true } });
  // The page has its own legend of algorithms. Others stay in the chart.
  Object.assign(spec.config.legend, { orient: "bottom", columns: innerWidth < 700 ? 1 : 3 });
  for (const { encoding } of spec.layer) {
    for (const channel of [encoding.color, encoding.shape]) if (channel?.field === "algorithm") channel.legend = null;
  }
  const { view } = await vegaEmbed(chart, spec, { actions: false, renderer: "svg", tooltip: false });
  if (spec.params) views.push(view), await limit(view);
  let step = -1;
  chart.onpointermove = chart.onpointerdown = (event) => explain(nearest(chart, event));
  chart.onpointerleave = (event) => event.pointerType === "mouse" && explain();
  chart.onblur = () => explain();
  chart.onkeydown = (event) => {
    const move = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") explain();
    if (!move) return;
    event.preventDefault();
    const marks = marksOf(chart).filter((mark) => mark.datum.best);
    explain(marks[(step = (step + move + marks.length) % marks.length)]);
  };
}
hide(hidden);
document.body.dataset.drawn = "true";
