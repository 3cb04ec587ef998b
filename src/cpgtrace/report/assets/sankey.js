// Following the Sankey diagram. A click, a tap or the menu chooses a node, whose routes are coloured and listed.
"use strict";

function followRoutes(box, plot, { nodes, columns, unit }) {
  const routes = records(columns), { source, target, color: colours } = plot.data[0].link;
  const select = element("select", { onchange: show }), list = element("div");
  select.dataset.role = "follow";
  list.dataset.role = "routes";
  select.append(new Option("everything", ""), ...nodes.map((label, node) => new Option(label, node)));

  function show() {
    const chosen = routes.filter((route) => !select.value || route.nodes.includes(Number(select.value)));
    const isOnRoute = (link) => chosen.some((route) => route.nodes.includes(source[link]) && route.nodes.includes(target[link]));
    const shade = (colour, link) => (isOnRoute(link) ? colour.replace(/[\d.]+\)$/, "0.65)") : "rgba(138,147,155,0.08)");
    Plotly.restyle(plot, { "link.color": [select.value ? colours.map(shade) : colours] });
    dataTable(list, tableOf(chosen, [
      textColumn("CpG", (route) => route.cpg),
      textColumn("Evidence", (route) => route.evidence),
      textColumn("Enhancer", (route) => route.enhancer),
      textColumn("Gene", (route) => route.gene),
      numberColumn("Distance to TSS (bp)", "distance", (bases) => bases.toLocaleString("en")),
      textColumn("Source", (route) => route.source),
      textColumn("Process", (route) => route.process),
      numberColumn(unit, "flow", (flow) => flow.toPrecision(2)),
    ]), { name: "routes" });
  }

  // Plotly passes no tap on a node to its own click event.
  plot.addEventListener("pointerup", (event) => {
    const { node, link } = event.target.closest(".sankey-node, .sankey-link")?.__data__ ?? {};
    const chosen = String(node?.pointNumber ?? link?.source.pointNumber ?? "");
    select.value = select.value === chosen ? "" : chosen;
    show();
  }, true);
  box.append(element("div", { className: "controls" }, element("label", {}, "Follow ", select)), list);
  show();
}
