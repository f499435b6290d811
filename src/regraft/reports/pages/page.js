// The order of the tables and the queries are kept in the history entry, so that Back and a reload find them again.
const remembered = history.state ?? {};

function remember(name, value) {
  remembered[name] = value;
  history.replaceState(remembered, "");
}

// A stacked table shows each cell's heading before it.
for (const table of document.querySelectorAll(".stackable")) {
  const labels = [...table.tHead.rows[0].cells].map((heading) => heading.textContent);
  for (const cell of table.querySelectorAll("td")) cell.dataset.label = labels[cell.cellIndex];
}

function stackWhatDoesNotFit() {
  const isNarrow = matchMedia("(max-width: 48rem)").matches;
  for (const table of document.querySelectorAll(".stackable")) {
    table.classList.toggle("stacked", isNarrow);
    const box = table.closest(".wide");
    if (box && box.scrollWidth > box.clientWidth) table.classList.add("stacked");
  }
}

const collator = new Intl.Collator(undefined, { numeric: true });

function compare(first, second) {
  const [a, b] = [first.dataset.value, second.dataset.value];
  return a && b ? a - b : collator.compare(first.textContent.trim(), second.textContent.trim());
}

// Empty cells come last in both orders.
function sortBy(heading, order) {
  const table = heading.closest("table");
  const sign = order === "ascending" ? 1 : -1;
  const cell = (row) => row.cells[heading.cellIndex];
  const isEmpty = (row) => cell(row).matches(":empty, :has(.unset)");
  for (const other of heading.parentNode.cells) other.ariaSort = other === heading ? order : null;
  const rows = [...table.tBodies[0].rows];
  rows.sort((a, b) => isEmpty(a) - isEmpty(b) || sign * compare(cell(a), cell(b)));
  table.tBodies[0].replaceChildren(...rows);
  table.parentNode.scrollTop = 0;
}

document.querySelectorAll(".sortable").forEach((table, index) => {
  const { column, order } = remembered[`sort ${index}`] ?? {};
  const first = table.querySelector("[aria-sort]");
  if (first) sortBy(first, first.ariaSort);
  for (const heading of table.tHead.rows[0].cells) {
    const title = heading.textContent;
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const reversed = { ascending: "descending", descending: "ascending" }[heading.ariaSort];
      sortBy(heading, reversed ?? (heading.matches(".score") ? "descending" : "ascending"));
      remember(`sort ${index}`, { column: heading.cellIndex + title, order: heading.ariaSort });
    });
    // The page may have been written again since, with other columns.
    if (column === heading.cellIndex + title) sortBy(heading, order);
  }
});

stackWhatDoesNotFit();
addEventListener("resize", stackWhatDoesNotFit);

// Accents, and the vowel points of Hebrew and Arabic. The marks of Indic scripts and of kana spell other words.
const ACCENTS = /[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]/g;
// What a keyboard has in the place of stroked letters, and of typographic apostrophes, quotes and dashes.
const TYPED_FOR = { d: "đ", h: "ħ", l: "ł", o: "ø", oe: "œ", "'": "‘’ʼʻ", '"': "“”„«»", "-": "‐–—−" };
const TYPED = new Map(Object.entries(TYPED_FOR).flatMap(([typed, all]) => [...all].map((letter) => [letter, typed])));
const LETTERS = /\P{M}\p{M}*/gu;
const foldedLetters = new Map();

function foldLetter(letter) {
  if (!foldedLetters.has(letter)) {
    const bare = letter.normalize("NFKD").replace(ACCENTS, "").normalize("NFC").toUpperCase().toLowerCase();
    foldedLetters.set(letter, TYPED.get(bare) ?? bare);
  }
  return foldedLetters.get(letter);
}

const fold = (text) => text.normalize("NFC").replace(LETTERS, foldLetter);

// Folding changes lengths, so a match is traced back to the letters that it came from.
function withMarks(text, folded, query) {
  const letters = [...text.matchAll(LETTERS)].flatMap((letter) => Array(foldLetter(letter[0]).length).fill(letter));
  const parts = [];
  let done = 0;
  for (let at = folded.indexOf(query); at >= 0; at = folded.indexOf(query, at + query.length)) {
    const [first, last] = [letters[at], letters[at + query.length - 1]];
    if (!last || first.index < done) continue;
    const mark = document.createElement("mark");
    mark.textContent = text.slice(first.index, last.index + last[0].length);
    parts.push(text.slice(done, first.index), mark);
    done = last.index + last[0].length;
  }
  return [...parts, text.slice(done)];
}

document.querySelectorAll("details.sentences").forEach((section, index) => {
  const [input, kind, list] = ["input", "select", ".tall"].map((selector) => section.querySelector(selector));
  const rows = [...list.querySelectorAll("tbody tr")];
  const cells = new Map();
  let query = "";

  function cellsOf(row) {
    const read = (cell) => ({ cell, text: cell.textContent.normalize("NFC"), folded: fold(cell.textContent) });
    return cells.get(row) ?? cells.set(row, [...row.querySelectorAll("[dir]")].map(read)).get(row);
  }

  // A row gets its marks when it comes into view. Marking thousands at each key would take seconds.
  const inView = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => query && entry.isIntersecting)) {
      for (const { cell, text, folded } of cellsOf(target)) cell.replaceChildren(...withMarks(text, folded, query));
      inView.unobserve(target);
    }
  }, { root: list, rootMargin: "100%" });

  function search() {
    query = fold(input.value).trim();
    inView.disconnect();
    for (const mark of list.querySelectorAll("mark")) mark.replaceWith(mark.textContent);
    const lines = new Set(kind.value.split(" "));
    for (const row of rows) {
      const isOfKind = !kind.value || lines.has(row.cells[0].dataset.value);
      row.hidden = !isOfKind || !cellsOf(row).some(({ folded }) => folded.includes(query));
      if (query && !row.hidden) inView.observe(row);
    }
    section.querySelector("output").value = rows.filter((row) => !row.hidden).length.toLocaleString("en");
    list.scrollTop = 0;
  }

  for (const [control, event] of [[input, "input"], [kind, "change"]]) {
    control.addEventListener(event, () => {
      search();
      remember(`search ${index}`, input.value);
      remember(`kind ${index}`, kind.value);
    });
  }
  input.value = remembered[`search ${index}`] ?? "";
  kind.selectedIndex = Math.max(0, [...kind.options].findIndex(({ value }) => value === remembered[`kind ${index}`]));
  if (input.value || kind.value) {
    section.open = true;
    search();
  }
});

// Pointing at an experiment or at a line sets its lines off from the others.
document.addEventListener("pointerover", (event) => {
  const name = event.target.closest("[data-name]")?.dataset.name;
  for (const series of document.querySelectorAll(".series")) {
    series.classList.toggle("faded", name !== undefined && series.dataset.name !== name);
  }
});
