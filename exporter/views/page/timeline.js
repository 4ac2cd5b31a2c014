/* Zooming, panning and pointing in the open request's scene. */
import { addTip, byId, onWidth, setChildren } from "./dom.js";
import { duration, joined } from "./format.js";
import { areaOf, drawScene, scaleOf } from "./scene.js";

const NARROWEST_VIEW = 100;

/** @type {Scene} */
let shownScene = { rows: [], arrows: [], path: [], height: 0, extent: 1 };
let inView = { start: 0, end: 1 };
/** @type {{ box: Box, row: Row } | undefined} */
let picked;
let frameRequest = 0;

function redraw() {
	cancelAnimationFrame(frameRequest);
	frameRequest = requestAnimationFrame(() => {
		if (byId("timeline").clientWidth) drawScene(shownScene, inView, picked);
	});
	setChildren(
		byId("in-view"),
		`${duration(inView.end - inView.start)} from ${duration(inView.start)}`,
	);
	setChildren(byId("picked"), picked ? joined(picked.box.describe()) : "");
}

/** @param {number} start @param {number} length */
function lookAt(start, length) {
	const { extent } = shownScene;
	const span = Math.min(Math.max(length, NARROWEST_VIEW), extent);
	const from = Math.min(Math.max(start - (span - length) / 2, 0), extent - span);
	inView = { start: from, end: from + span };
	redraw();
}

/** @param {number} factor Below 1 zooms in. */
function zoom(factor, around = (inView.start + inView.end) / 2) {
	lookAt(around - (around - inView.start) * factor, (inView.end - inView.start) * factor);
}

/** @param {number} part Of the view's width. */
function pan(part) {
	const length = inView.end - inView.start;
	lookAt(inView.start + part * length, length);
}

/** @param {Box} box */
function zoomTo({ start, end }) {
	lookAt(start - (end - start) / 4, (end - start) * 1.5);
}

/** Picks a step of the path, and brings it into view. @param {number} index */
function pickStep(index) {
	picked = shownScene.path[index] ?? picked;
	if (!picked) return;
	const { start, end } = picked.box;
	const length = inView.end - inView.start;
	if (end <= inView.start || start >= inView.end) lookAt(start - length / 4, length);
	redraw();
}

/** Picks the step that starts at `time`, and zooms to it. @param {number} time */
export function zoomToStep(time) {
	pickStep(shownScene.path.findIndex(({ box }) => box.start === time && box.end > time));
	if (picked) zoomTo(picked.box);
}

/** @param {number} places */
function walkPath(places) {
	pickStep(shownScene.path.findIndex(({ box }) => box === picked?.box) + places);
}

/** @type {Record<string, () => void>} What each key does; the buttons name the same keys. */
export const TIMELINE_KEYS = {
	"+": () => zoom(0.5),
	"=": () => zoom(0.5),
	"-": () => zoom(2),
	0: () => lookAt(0, shownScene.extent),
	ArrowLeft: () => pan(-0.2),
	ArrowRight: () => pan(0.2),
	n: () => walkPath(1),
	p: () => walkPath(-1),
	z: () => picked && zoomTo(picked.box),
};

/** The box under the pointer, or one within a few pixels. @param {MouseEvent} event */
function boxAt({ offsetX, offsetY }) {
	const row = shownScene.rows.find(({ top, height }) => offsetY >= top && offsetY < top + height);
	const scale = scaleOf(inView);
	if (!row) return undefined;
	const near = (/** @type {number} */ slack) =>
		row.boxes.find((box) => {
			const { x, width } = areaOf(box, row, scale);
			return width >= 0 && offsetX >= x - slack && offsetX <= x + width + slack;
		});
	const box = near(0) ?? near(3);
	return box && { box, row };
}

/** @param {WheelEvent} event */
function onWheel(event) {
	/* A plain wheel is left to scroll the page. */
	if (event.ctrlKey || event.metaKey)
		zoom(
			Math.exp(Math.max(-50, Math.min(event.deltaY, 50)) / 100),
			scaleOf(inView).time(event.offsetX),
		);
	else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / 1000);
	else return;
	event.preventDefault();
}

/** @param {Scene} scene */
export function showScene(scene) {
	shownScene = scene;
	picked = undefined;
	lookAt(0, scene.extent);
}

export function startTimeline() {
	const canvas = byId("timeline");
	let [firstX, lastX] = [0, 0];
	onWidth(canvas, redraw);
	addTip(canvas, (event) => (event.buttons ? undefined : boxAt(event)?.box.describe()));
	canvas.addEventListener("wheel", onWheel, { passive: false });
	canvas.addEventListener("dblclick", TIMELINE_KEYS.z);
	canvas.addEventListener("pointerdown", (event) => {
		canvas.setPointerCapture(event.pointerId);
		firstX = lastX = event.clientX;
	});
	canvas.addEventListener("pointerup", (event) => {
		if (Math.abs(event.clientX - firstX) < 4) picked = boxAt(event);
		redraw();
	});
	canvas.addEventListener("pointermove", (event) => {
		if (!canvas.hasPointerCapture(event.pointerId)) return;
		const { left, right } = scaleOf(inView);
		pan((lastX - event.clientX) / (right - left));
		lastX = event.clientX;
	});
	for (const button of document.querySelectorAll("[data-key]")) {
		button.addEventListener("click", TIMELINE_KEYS[button.getAttribute("data-key") ?? ""]);
	}
}
