// The searchable table of CpGs. A row shows its methylation against age, its locus and its links.
"use strict";

widgets.cpgs = (box, data, part) => {
  const MOST_ROWS = 200;
  const cpgs = records(data.columns).map((row, rank) => ({ ...row, rank }));
  const links = data.links ? records(data.links) : [];
  const steps = data.points && unpacked(data.points.steps);
  const percent = (share) => (share == null ? "" : `${Math.round(100 * share)}%`);
  const columns = Object.entries({
    cpg: ["CpG", (row) => row.cpg],
    genes: ["Genes", (row) => row.genes?.replaceAll(";", ", ")],
    chrom: ["Position", (row) => row.chrom && `${row.chrom}:${row.position}`],
    gene_region: ["Gene region", (row) => row.gene_region?.replaceAll(";", ", ")],
    island_relation: ["Island relation", (row) => row.island_relation],
    mean_abs_shap: ["Years", (row) => row.mean_abs_shap.toFixed(3), true],
    weight: ["Weight", (row) => `${(100 * row.weight).toFixed(2)}%`, true],
    r: ["r with age", (row) => row.r?.toFixed(2), true],
    folds_top: ["Leading in folds", (row) => percent(row.folds_top), true],
  }).filter(([name]) => data.columns[name]?.some((value) => value != null)).map(([, column]) => column);

  function drawAge(row) {
    const { ages, low, high, banded } = data.points;
    const own = steps.subarray(row.rank * ages.length, (row.rank + 1) * ages.length);
    const betas = Array.from(own, (step) => (step === 255 ? null : low[row.rank] + (step / 254) * (high[row.rank] - low[row.rank])));
    const marker = { color: BLUE, size: banded ? 8 : 4.5, opacity: 0.6 };
    draw(part("age"), `${row.cpg}-age`, [{ x: ages, y: betas, mode: "markers", marker, hovertemplate: "%{x:.0f} years: %{y:.2f}<extra></extra>" }], {
      height: 280,
      xaxis: { title: { text: "Age (years)" } },
      yaxis: { title: { text: banded ? "Mean beta of an age band" : "Methylation (beta)" } },
    });
  }

  function drawLocus(row, own) {
    const kb = (position) => (position - row.position) / 1000;
    const starts = [...new Map(own.filter((link) => link.tss != null).map((link) => [link.gene, link])).values()].sort((a, b) => a.tss - b.tss);
    const enhancers = [...new Set(own.map((link) => link.enhancer).filter(Boolean))];
    const reach = 1.25 * Math.max(2.5, ...starts.map((link) => Math.abs(kb(link.tss))));
    const near = cpgs.filter((other) => other.chrom === row.chrom && Math.abs(kb(other.position)) <= reach);
    const track = (name, x, more) => ({ x, y: x.map(() => name), mode: "markers", hoverinfo: "text", ...more });
    const traces = [
      track("Gene starts", starts.map((link) => kb(link.tss)), {
        mode: "markers+text",
        text: starts.map((link) => `<i>${escaped(link.gene)}</i>`),
        textposition: starts.map((_, i) => (i % 2 ? "bottom center" : "top center")),
        marker: { color: GREEN, size: 10, symbol: "square" },
      }),
      ...enhancers.map((name) => track("Enhancers", name.split(":").at(-1).split("-").map(kb), {
        mode: "lines+markers", text: escaped(name), line: { color: ORANGE, width: 10 }, marker: { symbol: "line-ns", size: 7, line: { color: ORANGE, width: 2 } },
      })),
      track("CpGs", near.map((other) => kb(other.position)), {
        text: near.map((other) => escaped(other.cpg)),
        marker: { color: near.map((other) => (other === row ? RED : GREY)), size: near.map((other) => (other === row ? 11 : 6)), opacity: 1 },
      }),
    ];
    draw(part("locus"), `${row.cpg}-locus`, traces, {
      height: 280,
      showlegend: false,
      xaxis: { title: { text: `Distance from ${escaped(row.chrom)}:${row.position} (kb)` }, range: [-reach, reach], zeroline: true },
      yaxis: { type: "category", categoryarray: ["CpGs", "Enhancers", "Gene starts"], range: [-0.6, 2.6], ticks: "" },
    });
  }

  function show(row) {
    const own = links.filter((link) => link.cpg === row.cpg);
    part("name").textContent = `${row.cpg}, rank ${row.rank + 1}`;
    part("about").textContent = [
      row.direction && `More methylation makes the clock read ${row.direction > 0 ? "older" : "younger"}.`,
      row.oof_shap != null && `${percent(row.folds_selected)} of the folds use it, for ${row.oof_shap.toFixed(3)} ± ${(row.oof_shap_sd ?? 0).toFixed(3)} years on held-out samples.`,
      row.motif_hits != null && `Motif hits within 1 kb: ${row.motif_hits}.`,
      data.links && !own.length && "It has no link to a gene.",
    ].filter(Boolean).join(" ");
    part("age").hidden = !steps;
    part("locus").hidden = !row.chrom;
    if (steps) drawAge(row);
    if (row.chrom) drawLocus(row, own);
    part("links").replaceChildren(own.length ? tableOf(own, [
      ["Gene", (link) => link.gene],
      ["Evidence", (link) => link.evidence.replaceAll("_", " ").replace("tss", "TSS")],
      ["Enhancer", (link) => link.enhancer],
      ["Distance to TSS (bp)", (link) => link.distance?.toLocaleString("en"), true],
      ["Source", (link) => link.source],
    ]) : "");
  }

  function search() {
    const words = part("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const text = (row) => `${row.cpg} ${row.genes ?? ""} ${row.chrom ?? ""}:${row.position ?? ""}`.toLowerCase();
    const found = cpgs.filter((row) => words.every((word) => text(row).includes(word)));
    const table = tableOf(found.slice(0, MOST_ROWS), columns);
    const lines = [...table.tBodies[0].rows];
    lines.forEach((line, i) => {
      line.tabIndex = 0;
      line.onclick = line.onfocus = () => {
        lines.forEach((other) => other.classList.toggle("chosen", other === line));
        show(found[i]);
      };
    });
    part("list").replaceChildren(table);
    const scope = cpgs.length < data.total ? `the first ${cpgs.length} of ${data.total} CpGs` : `${data.total} CpGs`;
    part("status").textContent = `${found.length} found in ${scope}${found.length > MOST_ROWS ? `; ${MOST_ROWS} shown` : ""}`;
    lines[0]?.onclick();
  }

  part("search").oninput = search;
  search();
};
