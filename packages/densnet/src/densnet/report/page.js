"use strict";
const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const [wavenumbers, intensities] = data.spectrum;
const STYLE = { stick: { radius: 0.1 }, sphere: { scale: 0.22 } };
const PLOT = { left: 60, right: 990, top: 15, bottom: 255 };
const highest = wavenumbers.at(-1);
const tallest = 1.08 * intensities.reduce((a, b) => Math.max(a, b));
const xOf = (wavenumber) => PLOT.right - (wavenumber / highest) * (PLOT.right - PLOT.left);
const yOf = (intensity) => PLOT.bottom - (intensity / tallest) * (PLOT.bottom - PLOT.top);

function draw(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return element("spectrum").appendChild(node);
}

function drawSpectrum() {
  const middle = { "text-anchor": "middle" };
  draw("path", { d: `M${PLOT.left},${PLOT.top}V${PLOT.bottom}H${PLOT.right}`, stroke: "#222", fill: "none" });
  for (let tick = 0; tick <= highest; tick += 500) {
    draw("path", { d: `M${xOf(tick)},${PLOT.bottom}v5`, stroke: "#222" });
    draw("text", { x: xOf(tick), y: PLOT.bottom + 19, ...middle }, tick);
  }
  const step = Number((tallest / 3).toPrecision(1));
  for (let tick = 0; tick < tallest; tick += step) {
    draw("text", { x: PLOT.left - 5, y: yOf(tick) + 4, "text-anchor": "end" }, Number(tick.toPrecision(2)));
  }
  draw("text", { x: 525, y: 295, ...middle }, "wavenumber / cm⁻¹");
  draw("text", { transform: "translate(13 135) rotate(-90)", ...middle }, "intensity / km mol⁻¹ cm");
  const points = wavenumbers.map((x, n) => `${xOf(x).toFixed(1)},${yOf(intensities[n]).toFixed(1)}`);
  draw("polyline", { points: points.join(" "), stroke: "#1f77b4", "stroke-width": 1.5, fill: "none" });
}

function xyz(conformer, mode) {
  const rows = conformer.symbols.map((symbol, n) =>
    [symbol, ...conformer.positions[n], ...(conformer.displacements[mode]?.[n] ?? [])].join(" "));
  return `${rows.length}\n\n${rows.join("\n")}\n`;
}

function showMode(link) {
  const [conformer, mode] = link.split(":").map(Number);
  for (const button of element("modes").children) button.setAttribute("aria-pressed", button.value === link);
  motion.stopAnimate();
  motion.clear();
  motion.addModel(xyz(data.conformers[conformer], mode), "xyz");
  motion.vibrate(8, 0.3, true);
  motion.setStyle({}, STYLE);
  motion.zoomTo();
  motion.zoom(1.3);
  motion.render();
  motion.animate({ loop: "backAndForth", interval: 40 });
}

function showPeak(index) {
  const peak = data.peaks[index];
  const links = peak.modes.split(" ").filter(Boolean);
  marker.setAttribute("d", `M${xOf(peak.position)},${PLOT.top}V${PLOT.bottom}`);
  element("chosen").textContent = `${peak.position.toFixed(0)} cm⁻¹: ${peak.assignment}`;
  for (const row of element("peaks").rows) row.setAttribute("aria-selected", Number(row.dataset.peak) === index);
  element("modes").replaceChildren(...links.map((link) => {
    const [number, mode] = link.split(":").map(Number);
    const conformer = data.conformers[number];
    const button = Object.assign(document.createElement("button"), { value: link, title: conformer.assignments[mode] });
    const share = (100 * conformer.population).toFixed(0);
    button.textContent = `harmonic ${conformer.wavenumbers[mode].toFixed(0)}, conformer ${number} (${share}%)`;
    button.onclick = () => showMode(link);
    return button;
  }));
  showMode(links[0] ?? "0:-1");
}

function listPeaks() {
  data.peaks.forEach((peak, index) => {
    const row = element("peaks").insertRow(0);
    const area = `${peak.area.toFixed(1)} ± ${peak.area_error?.toFixed(1) ?? "?"}`;
    for (const text of [peak.position.toFixed(0), peak.fundamental?.toFixed(0) ?? "", area, peak.assignment]) {
      row.insertCell().textContent = text;
    }
    row.dataset.peak = index;
    row.tabIndex = 0;
    row.onclick = row.onfocus = () => showPeak(index);
  });
}

function drawMap() {
  const map = $3Dmol.createViewer(element("map"), { backgroundColor: "white" });
  map.addModel(xyz(data.conformers[0]), "xyz");
  map.setStyle({}, STYLE);
  // 3Dmol takes a negative level for the other lobe of an orbital, so the level is moved to 1.
  const density = new $3Dmol.VolumeData(data.density, "cube");
  density.data = density.data.map((value) => Math.exp(value - data.level));
  const volscheme = new $3Dmol.Gradient.RWB(-data.range, data.range);
  const voldata = new $3Dmol.VolumeData(data.potential, "cube");
  map.addIsosurface(density, { isoval: 1, smoothness: 3, opacity: 0.85, voldata, volscheme });
  map.zoomTo();
  map.render();
  element("low").textContent = `−${data.range} V`;
  element("high").textContent = `+${data.range} V`;
}

const indexOfLeast = (values) => values.indexOf(Math.min(...values));
drawSpectrum();
listPeaks();
const marker = draw("path", { stroke: "#ff7f0e", "stroke-width": 8, opacity: 0.35 });
const motion = $3Dmol.createViewer(element("motion"), { backgroundColor: "white" });
if (data.peaks.length) {
  showPeak(indexOfLeast(data.peaks.map((peak) => -peak.area)));
  element("spectrum").onclick = (event) => {
    const toPlot = element("spectrum").getScreenCTM().inverse();
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPlot);
    showPeak(indexOfLeast(data.peaks.map((peak) => Math.abs(xOf(peak.position) - x))));
  };
}
drawMap();
