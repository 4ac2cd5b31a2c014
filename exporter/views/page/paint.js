/* Fills, labels and canvases. Every activity has a hatching of its own as well as a colour. */
import { byId, element, report } from "./dom.js";
import { percent, printable } from "./format.js";

const styled = (/** @type {string} */ name) =>
	getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
/** The style sheet's colours, light or dark. */
export const THEME = Object.fromEntries(
	["ink", "faint", "rule", "paper", "desk", "edge", "alarm"].map((name) => [name, styled(name)]),
);
export const FONT = "12px system-ui, sans-serif";

const TILE = 8;
const HATCHES = [
	"",
	"M4 0v8",
	"M4 0v8M0 4h8",
	"M-1 9L9 -1",
	"M0 4h8",
	"M-1 -1L9 9",
	"M-1 9L9 -1M-1 -1L9 9",
	"M2 0v8M6 0v8",
	"M0 2h8M0 6h8",
	"M3 4h2",
];

/** @type {Fill[]} In the order of `report.activities`. */
export const FILLS = report.activities.map(({ name, colour }, hatch) => ({
	colour: styled(name) || colour,
	hatch,
}));

/** @param {string} activity */
export function fillOf(activity) {
	return FILLS[report.activities.findIndex(({ name }) => name === activity)];
}

/** Black or white, whichever reads better on it. @param {string} colour */
function inkOn(colour) {
	const [red, green, blue] = [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
	return 0.299 * red + 0.587 * green + 0.114 * blue > 135 ? "#1b1f24" : "#ffffff";
}

/** @param {HTMLCanvasElement} canvas */
function contextOf(canvas) {
	return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/** @type {Map<Fill, { pattern: CanvasPattern | string, css: string }>} */
const paints = new Map();

/** @param {Fill} fill */
export function paintOf(fill) {
	let paint = paints.get(fill);
	if (paint) return paint;
	const tile = element("canvas");
	tile.width = tile.height = TILE;
	const context = contextOf(tile);
	context.fillStyle = fill.colour;
	context.fillRect(0, 0, TILE, TILE);
	context.strokeStyle = `${inkOn(fill.colour)}70`;
	context.stroke(new Path2D(HATCHES[fill.hatch]));
	const pattern = (fill.hatch && context.createPattern(tile, "repeat")) || fill.colour;
	paint = { pattern, css: `url(${tile.toDataURL()})` };
	paints.set(fill, paint);
	return paint;
}

/** @param {Fill} fill */
export function swatch(fill, className = "swatch") {
	const sample = element("span", className);
	sample.style.backgroundImage = paintOf(fill).css;
	return sample;
}

/** @param {string} activity */
export function activityTag(activity) {
	return element("span", "tag", swatch(fillOf(activity)), activity);
}

/** @param {Fill} fill @param {number} share */
export function shareBar(fill, share) {
	const bar = swatch(fill, "bar");
	bar.style.width = `${100 * share}%`;
	return element("span", "share", element("b", "", percent(share)), element("span", "trough", bar));
}

/** Clears the canvas, and sizes it for the screen's pixels. @param {string} id @param {number} height */
export function freshCanvas(id, height) {
	const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
	canvas.style.height = `${height}px`;
	/* Browsers refuse a canvas of more than 16,384 pixels a side. */
	const scale = Math.min(devicePixelRatio, 16000 / height);
	const width = canvas.clientWidth;
	canvas.width = width * scale;
	canvas.height = height * scale;
	const context = contextOf(canvas);
	context.scale(scale, scale);
	context.font = FONT;
	context.textBaseline = "middle";
	return { context, width };
}

/** As much of the text as fits, or nothing. @param {CanvasRenderingContext2D} context @param {string} raw @param {number} room */
export function fitted(context, raw, room) {
	if (room < 16) return "";
	const text = printable(raw.slice(0, 300));
	const whole = context.measureText(text).width;
	if (whole <= room) return text;
	let length = Math.floor((text.length * room) / whole);
	while (length > 2 && context.measureText(`${text.slice(0, length)}…`).width > room) length--;
	return length > 2 ? `${text.slice(0, length)}…` : "";
}

/**
 * A box with its label inside, so that no two labels can overlap.
 * @param {CanvasRenderingContext2D} context @param {Fill} fill @param {string} label
 * @param {{ x: number, y: number, width: number, height: number }} area
 */
export function drawBox(context, fill, label, { x, y, width, height }) {
	context.fillStyle = width < 4 ? fill.colour : paintOf(fill).pattern;
	context.fillRect(x, y, width > 4 ? width - 0.5 : Math.max(width, 1), height);
	const text = height >= 13 ? fitted(context, label, width - 10) : "";
	if (!text) return;
	context.fillStyle = fill.colour;
	const band = Math.min(height, 20);
	context.fillRect(x + 1, y + (height - band) / 2, context.measureText(text).width + 7, band);
	context.fillStyle = inkOn(fill.colour);
	context.fillText(text, x + 4, y + height / 2 + 0.5);
}

/** @type {Fill[]} Pale, so that calls don't compete with activities. */
const CALL_FILLS = ["#cfd9e8", "#dcd3e8", "#d0e3df", "#e8dfcc", "#e6d3d3"].map((colour) => ({
	colour,
	hatch: 0,
}));

/** @param {string} name */
export function callFill(name) {
	let hash = 0;
	for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 65521;
	return CALL_FILLS[hash % CALL_FILLS.length];
}
