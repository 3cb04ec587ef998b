// The searchable table of CpGs. A row shows its methylation against age, its locus and its links.
"use strict";

widgets.cpgs = (box, data, part) => {
  const cpgs = records(data.columns).map((row, rank) => ({ ...row, rank }));
  const { outcome } = data;
  const links = data.links ? records(data.links) : [];
  const steps = data.points && decoded(data.points.steps);
  const percent = (share) => (share == null ? "" : `${Math.round(100 * share)}%`);
  const columns = filledColumns(data.columns, {
    cpg: textColumn("CpG", (row) => row.cpg),
    genes: textColumn("Genes", (row) => row.genes?.replaceAll(";", ", ")),
    chrom: textColumn("Position", (row) => row.chrom && `${row.chrom}:${row.position}`),
    gene_region: textColumn("Gene region", (row) => row.gene_region?.replaceAll(";", ", ")),
    island_relation: textColumn("Island relation", (row) => row.island_relation),
    mean_abs_shap: numberColumn(`Mean |SHAP| (${outcome.unit})`, "mean_abs_shap", (size) => size.toPrecision(3)),
    weight: numberColumn("Weight", "weight", (share) => `${(100 * share).toFixed(2)}%`),
    r: numberColumn(`r with ${outcome.name}`, "r", (r) => r.toFixed(2)),
    folds_top: numberColumn("Leading in folds", "folds_top", percent),
  });

  function drawAge(row) {
    const { ages, low, high, banded } = data.points;
    const itsSteps = steps.subarray(row.rank * ages.length, (row.rank + 1) * ages.length);
    const betas = Array.from(itsSteps, (step) => (step === 255 ? null : low[row.rank] + (step / 254) * (high[row.rank] - low[row.rank])));
    const marker = { color: BLUE, size: banded ? 8 : 4.5, opacity: 0.6 };
    draw(part("age"), { name: `${row.cpg}-age`, title: `Methylation of ${row.cpg} against ${outcome.isAge ? "age" : "the clock"}.` }, [{ x: ages, y: betas, mode: "markers", marker, hovertemplate: "%{x:.3g}: %{y:.2f}<extra></extra>" }], {
      height: 280,
      xaxis: { title: { text: outcome.isAge ? "Age (years)" : `The clock (${escaped(outcome.unit)})` } },
      yaxis: { title: { text: banded ? "Mean beta of ten or more people" : "Methylation (beta)" } },
    });
  }

  function drawLocus(row, itsLinks) {
    const kb = (position) => (position - row.position) / 1000;
    const starts = [...new Map(itsLinks.filter((link) => link.tss != null).map((link) => [link.gene, link])).values()].sort((a, b) => a.tss - b.tss);
    const enhancers = [...new Set(itsLinks.map((link) => link.enhancer).filter(Boolean))];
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
    draw(part("locus"), { name: `${row.cpg}-locus`, title: `Genes and enhancers around ${row.cpg}.` }, traces, {
      height: 280,
      showlegend: false,
      xaxis: { title: { text: `Distance from ${escaped(row.chrom)}:${row.position} (kb)` }, range: [-reach, reach], zeroline: true },
      yaxis: { type: "category", categoryarray: ["CpGs", "Enhancers", "Gene starts"], range: [-0.6, 2.6], ticks: "" },
    });
  }

  function show(row) {
    part("chosen").hidden = !row;
    if (!row) return;
    const itsLinks = links.filter((link) => link.cpg === row.cpg);
    part("name").textContent = `${row.cpg}, rank ${row.rank + 1}`;
    part("about").textContent = [
      row.direction && `More methylation makes the clock read ${row.direction > 0 ? outcome.more : outcome.less}.`,
      row.oof_shap != null && `${percent(row.folds_selected)} of the folds use it, for ${row.oof_shap.toPrecision(2)} ± ${(row.oof_shap_sd ?? 0).toPrecision(2)} ${outcome.unit} on held-out samples.`,
      row.motif_hits != null && `Motif hits within 1 kb: ${row.motif_hits}.`,
      data.links && !itsLinks.length && "It has no link to a gene.",
    ].filter(Boolean).join(" ");
    part("age").hidden = !steps;
    part("locus").hidden = !row.chrom;
    if (steps) drawAge(row);
    if (row.chrom) drawLocus(row, itsLinks);
    part("links").hidden = !itsLinks.length;
    dataTable(part("links"), tableOf(itsLinks, [
      textColumn("Gene", (link) => link.gene),
      textColumn("Evidence", (link) => link.evidence.replaceAll("_", " ").replace("tss", "TSS")),
      textColumn("Enhancer", (link) => link.enhancer),
      numberColumn("Distance to TSS (bp)", "distance", (bases) => bases.toLocaleString("en")),
      textColumn("Source", (link) => link.source),
    ]), { name: `${row.cpg}-links` });
  }

  const table = tableOf(cpgs, columns);
  [...table.tBodies[0].rows].forEach((line, i) => { line.dataset.also = data.aliases[cpgs[i].cpg] ?? ""; });
  dataTable(part("list"), table, {
    name: "cpgs",
    hint: "CpG, gene, alias, position",
    scope: cpgs.length < data.total ? `, among the first ${cpgs.length} of the clock's ${data.total} CpGs` : "",
    onChoose: (rank) => show(cpgs[rank]),
  });
};
