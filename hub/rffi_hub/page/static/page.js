// Draws the charts, and fetches the page again every few seconds.
"use strict";

const REFRESH_MS = 3000;
const LABEL_HEAD = 7;
const LABEL_TAIL = 10; // the id that tells sensors of one make apart comes last
const COLOURS = ["#2f7ed8", "#e07b00", "#2a9d5c", "#c2418f", "#7c62d6", "#7f8b96"];

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

// Plotly shows UTC, so it is given times that are shifted to the reader's zone.
const local = (seconds) => seconds * 1000 - new Date(seconds * 1000).getTimezoneOffset() * 60000;

// Plotly reads tags in its labels.
function label(name) {
  const letters = [...name];
  const excess = letters.length - LABEL_HEAD - LABEL_TAIL;
  if (excess > 1) letters.splice(LABEL_HEAD, excess, "…");
  return letters.join("").replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
}

const FIGURES = {
  timeline: (lanes) => ({
    traces: lanes.map((lane, row) => ({
      x: lane.visits.flatMap(([arrived, left]) => [local(arrived), local(left), null]),
      y: lane.visits.flatMap(() => [row, row, null]),
      mode: "lines+markers",
      line: { width: 10, color: colour(lane.known ? "link" : "stranger") },
      marker: { symbol: "square", size: 10 },
      hoverinfo: "x",
      showlegend: false,
    })),
    height: 60 + 26 * lanes.length,
    yaxis: {
      tickvals: lanes.map((_, row) => row),
      ticktext: lanes.map((lane) => label(lane.name)),
      range: [lanes.length - 0.5, -0.5],
    },
  }),
  signal: (series) => ({
    traces: series.flatMap(({ name, points }, index) =>
      ["y", "y2"].map((yaxis, panel) => ({
        x: points.map((point) => local(point[0])),
        y: points.map((point) => point[panel + 1]),
        yaxis,
        name: label(name),
        mode: "markers",
        marker: { size: 6, color: COLOURS[index] },
        legendgroup: String(index),
        showlegend: panel === 0,
      })),
    ),
    height: 400,
    yaxis: { title: { text: "SNR, dB" }, domain: [0, 0.46] },
    yaxis2: { title: { text: "Carrier, kHz" }, domain: [0.54, 1] },
  }),
};

function draw(chart) {
  const { traces, height, yaxis, yaxis2 } = FIGURES[chart.id](JSON.parse(chart.dataset.chart));
  const axis = { gridcolor: colour("rule"), zeroline: false, automargin: true, fixedrange: true };
  const layout = {
    height,
    xaxis: {
      ...axis,
      type: "date",
      tickangle: 0,
      nticks: Math.ceil(chart.clientWidth / 110),
      fixedrange: matchMedia("(pointer: coarse)").matches, // a finger must be able to scroll past it
    },
    yaxis: { ...axis, ...yaxis },
    ...(yaxis2 && { yaxis2: { ...axis, ...yaxis2 } }),
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
    margin: { l: 10, r: 10, t: 10, b: 10 },
    font: { family: "system-ui, sans-serif", color: colour("ink") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    uirevision: "kept", // a zoom outlasts a refresh
  };
  chart.style.height = `${height}px`;
  Plotly.react(chart, traces, layout, { displayModeBar: false, responsive: true });
}

function finish(main) {
  for (const time of main.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  }
  for (const cell of main.querySelectorAll("td")) {
    cell.dataset.heading = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
  }
  main.querySelectorAll(".chart").forEach(draw);
}

function show(fresh) {
  const main = document.querySelector("main");
  for (const chart of main.querySelectorAll(".chart")) {
    const successor = fresh.querySelector(`#${chart.id}`);
    if (successor) {
      chart.dataset.chart = successor.dataset.chart;
      successor.replaceWith(chart);
    } else {
      Plotly.purge(chart);
    }
  }
  main.replaceChildren(...fresh.childNodes);
  finish(main);
}

// A refresh must not take away what the reader is typing, or has selected to copy.
const busy = () => document.activeElement.matches("main input") || !getSelection().isCollapsed;

async function refresh() {
  const stale = document.getElementById("stale");
  try {
    if (!document.hidden) {
      const response = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(10000) });
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
      stale.hidden = fresh !== null;
      if (fresh && !busy()) show(fresh);
    }
  } catch {
    stale.hidden = false;
  }
  setTimeout(refresh, REFRESH_MS);
}

finish(document.querySelector("main"));
setTimeout(refresh, REFRESH_MS);
