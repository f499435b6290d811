const collator = new Intl.Collator(undefined, { numeric: true });

function compare(first, second) {
  const [a, b] = [first.dataset.value, second.dataset.value];
  return a && b ? a - b : collator.compare(first.textContent.trim(), second.textContent.trim());
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  const button = document.createElement("button");
  button.append(...heading.childNodes);
  heading.append(button);
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const cell = (row) => row.cells[heading.cellIndex];
    for (const other of heading.parentNode.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    body.append(...[...body.rows].sort((a, b) => sign * compare(cell(a), cell(b))));
  });
}

const folded = (text) => text.normalize("NFKC").toLowerCase();

for (const section of document.querySelectorAll(".sentences")) {
  const rows = [...section.querySelectorAll("tbody tr")];
  const texts = rows.map((row) => folded([...row.cells].slice(2).map((cell) => cell.textContent).join("\n")));
  section.querySelector("input").addEventListener("input", (event) => {
    const wanted = folded(event.target.value);
    rows.forEach((row, index) => (row.hidden = !texts[index].includes(wanted)));
    section.querySelector("output").value = rows.filter((row) => !row.hidden).length;
  });
}

// Pointing at an experiment or at a line sets its lines off from the others.
document.addEventListener("pointerover", (event) => {
  const name = event.target.closest("[data-name]")?.dataset.name;
  for (const series of document.querySelectorAll(".series")) {
    series.classList.toggle("faded", name !== undefined && series.dataset.name !== name);
  }
});
