// Small SVG charts.
/* global duration, count, element */
/* exported histogramChart, lineChart */

const CHART = { width: 420, height: 150, left: 62, right: 28, top: 8, bottom: 20 };

function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Both take a share of the axis, from 0 to 1.
const chartX = (part) => CHART.left + part * (CHART.width - CHART.left - CHART.right);
const chartY = (part) => CHART.height - CHART.bottom - part * (CHART.height - CHART.top - CHART.bottom);

function chart(title, xLabel, yLabel, marks) {
  const axes = [0, 0.5, 1].flatMap((part) => [
    svgElement('line', { class: 'grid', x1: chartX(0), x2: chartX(1), y1: chartY(part), y2: chartY(part) }),
    svgElement('text', { x: CHART.left - 6, y: chartY(part) + 4, 'text-anchor': 'end' }, yLabel(part)),
    svgElement('text', { x: chartX(part), y: CHART.height - 4, 'text-anchor': 'middle' }, xLabel(part)),
  ]);
  const picture = svgElement('svg', { viewBox: `0 0 ${CHART.width} ${CHART.height}`, role: 'img', 'aria-label': title }, ...axes, ...marks);
  return element('div', {}, element('h3', {}, title), picture);
}

// The axis is logarithmic, so that a long tail leaves room for the rest.
function histogramChart(title, stats) {
  if (!stats.histogram.length) return null;
  const low = Math.log(Math.max(stats.histogram[0][0], 1)) - 0.02;
  const width = Math.log(Math.max(stats.max, 1)) + 0.02 - low;
  // No bar may be narrower than the profile's own buckets.
  const bars = new Array(Math.max(1, Math.min(48, Math.floor(width / 0.032)))).fill(0);
  for (const [floor, launches] of stats.histogram) {
    bars[Math.min(Math.floor((Math.log(Math.max(floor, 1)) - low) / width * bars.length), bars.length - 1)] += launches;
  }
  const most = Math.ceil(Math.max(...bars) / 2) * 2;
  const at = (part) => duration(Math.exp(low + part * width));
  const marks = bars.flatMap((launches, index) => {
    const height = Math.max(chartY(0) - chartY(launches / most), 1.5);
    const [from, to] = [index / bars.length, (index + 1) / bars.length];
    const shape = { class: 'bar', x: chartX(from), y: chartY(0) - height, width: chartX(to) - chartX(from) - 1, height };
    return launches ? [svgElement('rect', shape, svgElement('title', {}, `${count(launches)} from ${at(from)} to ${at(to)}`))] : [];
  });
  return chart(title, at, (part) => count(part * most), marks);
}

// Points are [nanoseconds, value]. Outliers are drawn as dots, at the top if they are off the scale.
function lineChart(title, allPoints, format, outliers = []) {
  const points = allPoints.filter(([, value]) => value !== null);
  if (points.length < 2) return null;
  const first = Math.min(points[0][0], ...outliers.map(([time]) => time));
  const span = Math.max(points.at(-1)[0], ...outliers.map(([time]) => time)) - first || 1;
  const top = Math.max(...points.map(([, value]) => value)) * 1.1 || 1;
  const place = ([time, value]) => [chartX((time - first) / span), chartY(Math.min(value / top, 1))];
  const marks = [
    svgElement('polyline', { class: 'plot', points: points.map(place).join(' ') }),
    ...outliers.map((point) => {
      const [cx, cy] = place(point);
      return svgElement('circle', { class: 'mark', cx, cy, r: 2.5 }, svgElement('title', {}, `${format(point[1])} at ${duration(point[0])}`));
    }),
  ];
  return chart(title, (part) => duration(first + part * span), (part) => format(part * top), marks);
}
