// The searchable table of an EWAS's strongest CpGs. A row shows its mean methylation at each level of the term.
"use strict";

widgets.hits = (box, data, part) => {
  const cpgs = records(data.cpgs);
  const profiles = records(data.profiles);
  const pValue = (p) => (p < 0.001 ? p.toExponential(1) : p.toFixed(3));
  const columns = filledColumns(data.cpgs, {
    cpg: textColumn("CpG", (row) => row.cpg),
    genes: textColumn("Genes", (row) => row.genes?.replaceAll(";", ", ")),
    chrom: textColumn("Position", (row) => row.chrom && `${row.chrom}:${row.pos}`),
    estimate: numberColumn(data.effect, "estimate", (estimate) => estimate.toPrecision(3)),
    se: numberColumn("Standard error", "se", (error) => error.toPrecision(2)),
    p: numberColumn("p", "p", pValue),
    fdr: numberColumn("FDR", "fdr", pValue),
  });

  function show(row) {
    part("chosen").hidden = !row;
    if (!row) return;
    const levels = profiles.filter((level) => level.cpg === row.cpg);
    part("name").textContent = row.genes ? `${row.cpg} (${row.genes.replaceAll(";", ", ")})` : row.cpg;
    part("about").textContent = [
      `Mean beta and its standard deviation in each ${data.has_groups ? "group" : "band"} of ${data.term}, not adjusted for anything.`,
      row.p_checked > 2 * row.p && `Its p-value is smaller than these samples can support; the FDR rests on p = ${pValue(row.p_checked)}.`,
    ].filter(Boolean).join(" ");
    const trace = {
      x: levels.map((level) => (data.has_groups ? `${escaped(level.level)} (${level.people})` : level.level)),
      y: levels.map((level) => level.mean),
      error_y: { array: levels.map((level) => level.sd), thickness: 1.2, color: BLUE },
      mode: "markers",
      marker: { color: BLUE, size: 9 },
    };
    draw(part("profile"), `${row.cpg}-profile`, [trace], {
      height: 280,
      xaxis: { title: { text: escaped(data.term) }, ...(data.has_groups && { type: "category", range: [-0.5, levels.length - 0.5] }) },
      yaxis: { title: { text: "Methylation (beta)" } },
    });
  }

  dataTable(part("list"), tableOf(cpgs, columns), {
    name: "ewas",
    hint: "CpG, gene, position",
    scope: cpgs.length < data.total ? `, among the strongest ${cpgs.length} of ${data.total.toLocaleString("en")} CpGs` : "",
    onChoose: (rank) => show(cpgs[rank]),
  });
};
