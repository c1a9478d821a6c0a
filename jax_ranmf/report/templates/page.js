// The search, the choice of picture, and links into folded parts. Users' text only ever becomes text nodes.
"use strict";
const byId = (id) => document.getElementById(id);
const [query, within, drawn] = ["query", "within", "drawn"].map(byId);
const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

async function unpack([title, packed]) {
  const bytes = new Blob([Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0))]);
  const cells = await new Response(bytes.stream().pipeThrough(new DecompressionStream("gzip"))).json();
  return { title, cells };
}

async function load() {
  const index = JSON.parse(byId("index").textContent);
  const [own, attributes] = await Promise.all([index.own, index.attributes].map((x) => Promise.all(x.map(unpack))));
  const at = own.findIndex((column) => column.title === "cluster");
  const text = (columns) => own[0].cells.map((_, row) => fold(columns.map((x) => x.cells[row]).join("\n")));
  const names = own.slice(0, at).filter((column) => column.title !== "mode");
  return { columns: [...own, ...attributes], at, numbers: own.length, names: text(names), rest: text(attributes) };
}
const loaded = load();

function clusterLink(cluster) {
  const heading = byId(`cluster-${cluster}`)?.querySelector("h3");
  if (!heading) return cluster < 0 ? "no cluster" : cluster;
  const link = Object.assign(document.createElement("a"), { href: `#cluster-${cluster}` });
  link.append(...heading.cloneNode(true).childNodes);
  return link;
}

async function search(most) {
  const { columns, at, numbers, names, rest } = await loaded;
  const wanted = fold(query.value.trim());
  const ranks = [[], [], []]; // the whole name, a part of it, or an attribute
  names.forEach((name, row) => {
    if (within.value && columns[at].cells[row] !== within.valueAsNumber) return;
    if (name.includes(wanted)) ranks[name.split("\n").includes(wanted) ? 0 : 1].push(row);
    else if (rest[row].includes(wanted)) ranks[2].push(row);
  });
  const rows = ranks.flat();
  const table = byId("matches");
  const fill = (line, tag, content) =>
    columns.forEach((column, i) => {
      const cell = line.appendChild(document.createElement(tag));
      cell.className = i > at && i < numbers ? "n" : "";
      cell.append(content(column, i));
    });
  table.replaceChildren();
  for (const row of rows.slice(0, most)) {
    fill(table.insertRow(), "td", ({ cells }, i) => (i === at ? clusterLink(cells[row]) : cells[row] + (i === at + 1 ? "%" : "")));
  }
  if (rows.length) fill(table.createTHead().insertRow(), "th", ({ title }) => title);
  const count = `${rows.length.toLocaleString("en")} node${rows.length === 1 ? "" : "s"}`;
  byId("count").textContent = rows.length > most ? `The first ${most} of ${count}, by match and then by size.` : `${count}.`;
  Object.assign(byId("more"), { hidden: rows.length <= most, onclick: () => search(most * 5) });
}

function draw() {
  document.querySelectorAll(".drawing").forEach((figure, i) => (figure.hidden = i !== drawn.selectedIndex));
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest("a");
  if (!link) return;
  byId(link.hash.slice(1))?.closest("details")?.setAttribute("open", "");
  if (link.dataset.draw) drawn.value = link.dataset.draw;
  if (link.dataset.members) [query.value, within.value] = ["", link.dataset.members];
  if (link.dataset.members) search(20);
  draw();
});
query.oninput = within.oninput = () => search(20);
drawn.onchange = draw;
search(10);
draw();
