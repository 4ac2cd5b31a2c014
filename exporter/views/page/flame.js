/* The critical-path flame graph of every kept request, with the roots on top. */
import { requestsIn } from "./address.js";
import { addTip, byId, detailOf, onWidth, report, setChildren } from "./dom.js";
import { counted, duration, percent, shortName } from "./format.js";
import { callFill, drawBox, fillOf, freshCanvas } from "./paint.js";

/** @typedef {{ name: string, nanos: number, parent?: Frame, children: Map<string, Frame> }} Frame */

const FRAME_HEIGHT = 20;

/** @type {Frame} */
const flameRoot = { name: "all requests", nanos: 0, children: new Map() };
let flameFocus = flameRoot;
/** @type {{ frame: Frame, x: number, y: number, width: number, height: number }[]} */
let placedFrames = [];

/** @param {string} folded */
function readFolded(folded) {
	for (const line of folded.split("\n").filter(Boolean)) {
		const space = line.lastIndexOf(" ");
		const nanos = Number(line.slice(space + 1));
		let frame = flameRoot;
		frame.nanos += nanos;
		for (const name of line.slice(0, space).split(";")) {
			const child = frame.children.get(name) ?? {
				name,
				nanos: 0,
				parent: frame,
				children: new Map(),
			};
			frame.children.set(name, child);
			child.nanos += nanos;
			frame = child;
		}
	}
}

/** @param {Frame} frame @param {number} x @param {number} y @param {number} width */
function placeFrame(frame, x, y, width) {
	placedFrames.push({ frame, x, y, width, height: FRAME_HEIGHT - 1 });
	let left = x;
	for (const child of widestFirst(frame)) {
		const share = (width * child.nanos) / frame.nanos;
		if (share >= 0.5) placeFrame(child, left, y + FRAME_HEIGHT, share);
		left += share;
	}
}

function drawFlame() {
	const width = byId("flame-graph").clientWidth;
	byId("flame-graph").style.visibility = flameRoot.nanos ? "" : "hidden";
	if (!flameRoot.nanos) return;
	const above = [];
	for (let frame = flameFocus.parent; frame; frame = frame.parent) above.unshift(frame);
	placedFrames = above.map((frame, depth) => ({
		frame,
		x: 0,
		y: depth * FRAME_HEIGHT,
		width,
		height: FRAME_HEIGHT - 1,
	}));
	placeFrame(flameFocus, 0, above.length * FRAME_HEIGHT, width);
	const bottom = placedFrames.reduce((lowest, { y }) => Math.max(lowest, y), 0);
	const { context } = freshCanvas("flame-graph", bottom + FRAME_HEIGHT);
	for (const { frame, ...area } of placedFrames) {
		const activity = frame.children.size ? undefined : frame.name.slice(1, -1);
		const label = `${activity ?? shortName(frame.name)} ${percent(frame.nanos / flameRoot.nanos)}`;
		drawBox(context, activity ? fillOf(activity) : callFill(frame.name), label, area);
	}
	setChildren(byId("flame-focus"), `${flameFocus.name}: ${duration(flameFocus.nanos)}`);
}

/** @param {MouseEvent} event */
function frameAt({ offsetX, offsetY }) {
	return placedFrames.find(
		({ x, y, width }) =>
			offsetX >= x && offsetX < x + width && offsetY >= y && offsetY < y + FRAME_HEIGHT,
	)?.frame;
}

/** @param {Frame | undefined} frame */
function focusFrame(frame) {
	flameFocus = frame ?? flameFocus;
	drawFlame();
}

/** @param {Frame | undefined} frame */
function widestFirst(frame) {
	return [...(frame?.children.values() ?? [])].sort((a, b) => b.nanos - a.nanos);
}

/** @param {number} places */
function focusSibling(places) {
	const siblings = widestFirst(flameFocus.parent);
	focusFrame(siblings[siblings.indexOf(flameFocus) + places]);
}

/** @type {Record<string, () => void>} */
export const FLAME_KEYS = {
	ArrowUp: () => focusFrame(flameFocus.parent),
	ArrowDown: () => focusFrame(widestFirst(flameFocus)[0]),
	ArrowLeft: () => focusSibling(-1),
	ArrowRight: () => focusSibling(1),
	0: () => focusFrame(flameRoot),
};

/** @param {Stretch | undefined} range */
export async function showFlame(range) {
	const listed = requestsIn(range);
	const whole = range ? null : report.folded;
	const parts =
		whole === null ? (await Promise.all(listed.map(detailOf))).map((each) => each.folded) : [whole];
	const count =
		whole === null
			? counted(listed.length, "listed request")
			: counted(report.kept, "kept request");
	flameRoot.nanos = 0;
	flameRoot.children.clear();
	for (const part of parts) readFolded(part);
	setChildren(
		byId("flame-scope"),
		flameRoot.nanos
			? `Critical-path time of ${count}`
			: "No request was kept, so there is nothing to draw",
	);
	focusFrame(flameRoot);
}

export function startFlame() {
	const canvas = byId("flame-graph");
	onWidth(canvas, drawFlame);
	canvas.addEventListener("click", (event) => focusFrame(frameAt(event)));
	addTip(canvas, (event) => {
		const frame = frameAt(event);
		return (
			frame && [
				frame.name,
				`${duration(frame.nanos)}: ${percent(frame.nanos / flameRoot.nanos)} of all`,
			]
		);
	});
}
